from .api import analyse as analyse
from .api import analyse_period as analyse_period
from .api import similar_borrowers as similar_borrowers
from .planarity import planar_filter as planar_filter
from .settings import LoanSettings as LoanSettings
