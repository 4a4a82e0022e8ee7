from .core.dataset import Dataset as Dataset
from .core.model import Model as Model
from .core.results import Candidates as Candidates
from .core.results import Fit as Fit
from .core.results import Hypothesis as Hypothesis
from .core.training import train as train
from .io.model_file import load_model as load_model
from .io.model_file import save_model as save_model
