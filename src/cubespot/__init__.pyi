from .background.background import Background as Background
from .converting import convert as convert
from .core.cube import Cube as Cube
from .core.errors import CubespotError as CubespotError
from .core.spectrum import Spectrum as Spectrum
from .io.labels import read_dataset as read_dataset
from .io.opening import open_cube as open_cube
from .io.spectra import read_library as read_library
from .io.spectra import read_spectrum as read_spectrum
from .materials.detect import detect as detect
from .materials.detections import Detection as Detection
from .materials.evaluate import evaluate as evaluate
from .materials.relisting import list_detections as list_detections
from .materials.result import Result as Result
from .materials.sensitivity import sensitivity as sensitivity
from .objects.loading import load_model as load_model
from .objects.predict import predict as predict
from .objects.predictor import Model as Model
from .objects.train import train as train
from .objects.validate import validate as validate
from .runs.record import read_run as read_run
from .simulation.dataset import simulate as simulate
from .spectral.continuum import remove_continuum as remove_continuum

__version__: str
