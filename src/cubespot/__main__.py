import sys

from cubespot.cli import main

sys.exit(main())
