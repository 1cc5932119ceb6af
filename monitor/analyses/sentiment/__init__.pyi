from .api import analyse as analyse
from .api import fit_model as fit_model
from .boruta import select_drivers as select_drivers
from .estimation import OpinionFit as OpinionFit
from .opinion import FitError as FitError
from .outlook import what_if as what_if
from .settings import SelectionSettings as SelectionSettings
from .settings import SentimentSettings as SentimentSettings
