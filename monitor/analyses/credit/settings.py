"""Which countries' credit cycles are followed, and from which series."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from monitor.analyses.contract import AnalysisSettings
from monitor.core.models import Frozen

_BIS_COUNTRIES = (
    "AR AT AU BE BR CA CH CL CN CO CZ DE DK ES FI FR GB GR HK HU ID IE IL IN IT JP KR LU MX MY NL "
    "NO NZ PL PT RU SA SE SG TH TR US ZA"
)
BIS_COUNTRIES = tuple(_BIS_COUNTRIES.split())
EURO_AREA = "XM"
DEFAULT_COUNTRY = "US"
# The BIS's key of each series, given a country's code.
BIS_KEYS = {
    "ratio": "Q:{}:P:A:M:770:A",
    "credit": "Q:{}:P:A:M:XDC:A",
    "household_credit": "Q:{}:H:A:M:770:A",
    "business_credit": "Q:{}:N:A:M:770:A",
    "house_prices": "Q:{}:R:628",
}

Code = Annotated[str, Field(pattern=r"^[\w-]+$"), AfterValidator(str.upper)]


class CountrySeries(Frozen):
    ratio: str = Field(
        default="", description="Credit to the private non-financial sector, in per cent of GDP."
    )
    credit: str = Field(default="", description="That credit in money, at each quarter's end.")
    gdp: str = Field(default="", description="Nominal GDP by quarter, in place of `ratio`.")
    gdp_is: Literal["quarterly", "yearly-rate", "four-quarter-sum"] | None = Field(
        default=None, description="What a value of `gdp` is. It must be given with `gdp`."
    )
    gdp_scale: float = Field(
        default=1, gt=0, description="GDP's unit over credit's: 1000 for billions and millions."
    )
    household_credit: str = Field(default="", description="In per cent of GDP.")
    business_credit: str = Field(default="", description="In per cent of GDP.")
    house_prices: str = Field(default="", description="An index of real house prices.")
    buffer_rate: str = Field(
        default="", description="The rates that the committee has set, in per cent."
    )

    @model_validator(mode="after")
    def _gives_one_ratio(self) -> Self:
        if self.gdp and (self.ratio or not self.credit):
            raise ValueError("`gdp` goes with `credit`, and the two take the place of `ratio`")
        if self.credit and not (self.gdp or self.ratio):
            raise ValueError("`credit` needs `gdp` or `ratio` beside it")
        if self.gdp and not self.gdp_is:
            raise ValueError('set `gdp_is` to "quarterly", "yearly-rate" or "four-quarter-sum"')
        return self

    @property
    def for_gap(self) -> tuple[str, ...]:
        """The series without which there is no gap."""
        return (self.credit, self.gdp) if self.gdp else (self.ratio,)


class CreditSettings(AnalysisSettings):
    countries: tuple[Code, ...] = Field(
        default=(DEFAULT_COUNTRY,),
        description="The countries to follow, by the BIS's codes. Each is a dataset, named in "
        "small letters.",
    )
    series: dict[Code, CountrySeries] = Field(
        default={}, description="By country, the names of series that take the place of the BIS's."
    )
    release_days: int = Field(
        default=180, ge=0, le=730, description="How long after a quarter its data is published."
    )

    @model_validator(mode="after")
    def _countries_are_known(self) -> Self:
        if unknown := sorted(set(self.countries) - {*self.all_countries, EURO_AREA}):
            raise ValueError(
                f"the BIS has no credit for {unknown[0]}. Choose among {_BIS_COUNTRIES} and "
                f"{EURO_AREA}, or name its series under [credit.series.{unknown[0]}]"
            )
        return self

    @property
    def all_countries(self) -> tuple[str, ...]:
        """The codes of all countries whose data may have been loaded."""
        return tuple(dict.fromkeys([*BIS_COUNTRIES, *self.series]))

    def series_of(self, country: str) -> CountrySeries:
        """A country's own series, and the BIS's for the rest."""
        named = self.series.get(country.upper(), CountrySeries())
        # The BIS's credit would not explain the moves of another ratio.
        replaced = {"ratio", "credit"} if named.ratio or named.gdp else set()
        from_bis = {
            field: key.format(country.upper())
            for field, key in BIS_KEYS.items()
            if field not in replaced and not getattr(named, field)
        }
        return named.model_copy(update=from_bis)

    def compared_with(self, country: str) -> tuple[str, ...]:
        """The countries that a chosen one is shown among. One that is only replayed has none."""
        return self.all_countries if country.upper() in self.countries else ()

    def series_names(self, country: str) -> tuple[str, ...]:
        """Every series that a country's run reads, those of its gap first."""
        series = self.series_of(country)
        beside = (getattr(series, field) for field in (*BIS_KEYS, "buffer_rate"))
        names = [*series.for_gap, *beside, *self._for_comparison(country)]
        return tuple(dict.fromkeys(filter(None, names)))

    def awaited_series(self, country: str) -> tuple[str, ...]:
        """The series of which one must be loaded before a country has a run.

        The default country waits for its own data. One that the user chose is missed as soon as
        any country's has come, and series that the user named are missed at once.
        """
        ratio = self.series_of(country).ratio
        if ratio != BIS_KEYS["ratio"].format(country.upper()):
            return ()
        is_default = country.upper() == DEFAULT_COUNTRY
        return (ratio,) if is_default else (ratio, *self._for_comparison(country))

    def _for_comparison(self, country: str) -> list[str]:
        others = map(self.series_of, self.compared_with(country))
        return [name for series in others for name in series.for_gap]
