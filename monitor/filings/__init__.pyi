from .banks import BankColumns as BankColumns
from .period import Period as Period
from .roll_call import RollCall as RollCall
from .settings import FilingsSettings as FilingsSettings
from .system import System as System
