from .api import HerdingResult as HerdingResult
from .api import analyse as analyse
from .api import assess_projections as assess_projections
from .api import calibrate as calibrate
from .settings import HerdingSettings as HerdingSettings
