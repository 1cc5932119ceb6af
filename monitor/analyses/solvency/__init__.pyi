from .settings import Scenario as Scenario
from .settings import SolvencySettings as SolvencySettings
