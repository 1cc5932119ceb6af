"""The three regions of the paper, as they would be written in monitor.toml."""

from typing import Any

Entry = dict[str, Any]


def _driver(series: str, title: str, release_days: int | str, *steps: str, **more: Any) -> Entry:
    flags = dict.fromkeys(steps, True)
    return {"series": series, "title": title, "release_days": release_days, **flags, **more}


_ASYMMETRIC = ("demean", "split")
_GROWTH = ("log", "change")
_NET = "net % of banks"


def _bonds() -> dict[str, Entry]:
    """The price of the credit that competes with bank loans, in its latest month."""
    month = {"window_days": 28, "rise": "tightens", "unit": "percentage points"}
    return {
        "bond-premium": _driver("ebp", "Excess bond premium, level", 38, **month),
        "bond-premium-change": _driver("ebp", "Excess bond premium, change", 38, "change", **month),
        "bond-spread-change": _driver("gz_spread", "Bond spread, change", 38, *_GROWTH, **month),
        "bond-spread-gap": _driver(
            "gz_spread", "Bond spread, against its past year", 38, "log", "demean", **month
        ),
    }


def _market(name: str, series: str, title: str, rise: str) -> dict[str, Entry]:
    """A daily price over its last three weeks, against a quarter and a year before."""
    weeks = {"window_days": 21, "rise": rise, "unit": "index"}
    return {
        f"{name}-change": _driver(series, f"{title}, change", 0, *_GROWTH, **weeks),
        f"{name}-gap": _driver(
            series, f"{title}, against its past year", 0, "log", "demean", **weeks
        ),
    }


def _volatility(series: str, title: str) -> dict[str, Entry]:
    level = _driver(series, f"{title}, level", 0, "log", rise="tightens", unit="index")
    return {"volatility": level, **_market("volatility", series, title, "tightens")}


def _reasons(prefix: str, titles: dict[str, str]) -> dict[str, Entry]:
    return {
        title: {"series": [f"{prefix}_REASON_{code}_{side}" for side in ("EASING", "TIGHTENING")]}
        for code, title in titles.items()
    }


US = {
    "series": "DRISCFLM",
    "recessions": "USREC",
    "drivers": {
        "demand": _driver("DRSDCILM", "Loan demand", "survey"),
        "bond-premium": _driver("ebp", "Excess bond premium", 38),
        "volatility": _driver("VIXCLS", "VIX", 0, "change"),
        "equities": _driver("NASDAQCOM", "NASDAQ return", 0, *_GROWTH),
        "inflation": _driver("CPIAUCSL", "Inflation", 15, *_GROWTH),
        # The paper's series has stopped, and delinquencies take its place.
        "bad-loans": _driver("NPCMCM", "Non-performing loans", 55, *_ASYMMETRIC, enabled=False),
        "delinquency": _driver("DRBLACBS", "Delinquent business loans", 55, *_ASYMMETRIC),
        "unemployment": _driver("UNRATE", "Unemployment", 7, *_GROWTH, *_ASYMMETRIC),
        "gdp": _driver("GDPC1", "GDP growth", 30, *_GROWTH, *_ASYMMETRIC),
        "profits": _driver("CP", "Profit growth", 88, *_GROWTH, *_ASYMMETRIC),
        "expected-inflation": _driver("CPI3", "Expected inflation", -40),
        "expected-gdp": _driver("DRGDP3", "Expected GDP growth", -40, *_ASYMMETRIC),
        "expected-unemployment": _driver("UNEMP3", "Expected unemployment", -40, *_ASYMMETRIC),
        "expected-profits": _driver("DCPROF3", "Expected profit growth", -40, *_ASYMMETRIC),
    },
    "forecast_drivers": {
        **_bonds(),
        **_volatility("VIXCLS", "VIX"),
        **_market("equities", "NASDAQCOM", "NASDAQ", "eases"),
        "delinquency": _driver(
            "DRBLACBS", "Delinquent business loans, change", 55, *_GROWTH, rise="tightens", unit="%"
        ),
        "unemployment": _driver(
            "UNRATE", "Unemployment, change", 7, *_GROWTH, rise="tightens", unit="%"
        ),
        "demand": _driver("DRSDCILM", "Loan demand", "survey", rise="eases", unit=_NET),
        "standards": _driver(
            "DRTSCILM", "Tighter lending standards", "survey", rise="tightens", unit=_NET
        ),
    },
    "reasons": _reasons(
        "US",
        {
            "OUTLOOK": "Economic outlook",
            "COMPETITION": "Competition",
            "CAPITAL": "Capital position",
            "INDUSTRY": "Industry problems",
            "RISK_TOLERANCE": "Risk tolerance",
            "LIQUIDITY": "Loan market liquidity",
        },
    ),
}

_ECB_REASONS = {
    "GEA": "Economic outlook",
    "BC": "Competition from banks",
    "NBC": "Competition from non-banks",
    "MFC": "Competition from markets",
    "CP": "Capital position",
    "MF": "Access to market funding",
    "LP": "Liquidity position",
    "IFO": "Industry or firm outlook",
    "RCD": "Collateral risk",
    "RTO": "Risk tolerance",
}

EURO_AREA = {
    "series": "BLS.Q.U2.ALL.MAL.E.Z.B3.TC.S.BWFNET",
    "banks": 140,
    "release_day": 30,
    "drivers": {
        "demand": _driver("EA_DEMAND", "Loan demand", "survey"),
        "volatility": _driver("VSTOXX", "VSTOXX", 0, "change"),
        "inflation": _driver("EA_INFLATION", "Inflation", 20),
        "unemployment": _driver("EA_UNEMPLOYMENT", "Unemployment", 35, *_GROWTH, *_ASYMMETRIC),
        "gdp": _driver("EA_GDP", "GDP growth", 45, *_GROWTH, *_ASYMMETRIC),
        "expected-inflation": _driver("EA_SPF_INFLATION", "Expected inflation", -45),
        "expected-gdp": _driver("EA_SPF_GDP", "Expected GDP growth", -45, *_ASYMMETRIC),
        "expected-unemployment": _driver(
            "EA_SPF_UNEMPLOYMENT", "Expected unemployment", -45, *_ASYMMETRIC
        ),
    },
    # Appetite for risk is global, and its US measures are the ones that are free to download.
    "forecast_drivers": {
        **_bonds(),
        **_volatility("VIXCLS", "VIX"),
        **_market("equities", "NASDAQCOM", "NASDAQ", "eases"),
        "unemployment": _driver(
            "EA_UNEMPLOYMENT", "Unemployment, change", 35, *_GROWTH, rise="tightens", unit="%"
        ),
        "demand": _driver("EA_DEMAND", "Loan demand", "survey", rise="eases", unit=_NET),
    },
    "reasons": {
        title: {"series": [f"BLS.Q.U2.ALL.{code}.E.Z.B3.ST.S.BWDINX"], "scale": -0.01}
        for code, title in _ECB_REASONS.items()
    },
}

JAPAN = {
    "series": "JP_SPREAD_HIGH",
    "unit": "fraction",
    "positive": "easing",
    "banks": 50,
    "release_day": 30,
    "drivers": {
        "demand": _driver("JP_DEMAND", "Loan demand", "survey"),
        "bad-loans": _driver("JP_NPL", "Non-performing loans", 60, "spline", *_ASYMMETRIC),
        "bankruptcies": _driver("JP_BANKRUPT", "Bankrupt loans", 60, "spline", *_ASYMMETRIC),
        "volatility": _driver("JP_VXJ", "VXJ", 0, "change"),
        "equities": _driver("NIKKEI225", "Nikkei return", 0, *_GROWTH),
        "expected-business": _driver("JP_TANKAN_BUSINESS", "TANKAN business outlook", 0),
        "expected-employment": _driver("JP_TANKAN_EMPLOYMENT", "TANKAN employment outlook", 0),
        "gdp": _driver("JP_GDP", "GDP growth", 48, *_GROWTH, *_ASYMMETRIC),
        "unemployment": _driver("JP_UNEMPLOYMENT", "Unemployment", 31, *_GROWTH, *_ASYMMETRIC),
    },
    "without": {"bad-loans": ["bad-loans", "bankruptcies"]},
    "forecast_drivers": {
        **_bonds(),
        **_volatility("JP_VXJ", "VXJ"),
        **_market("equities", "NIKKEI225", "Nikkei", "eases"),
        "demand": _driver("JP_DEMAND", "Loan demand", "survey", rise="eases", unit=_NET),
    },
    "reasons": _reasons(
        "JP",
        {
            "OUTLOOK": "Economic outlook",
            "BANK_COMPETITION": "Competition from banks",
            "NONBANK_COMPETITION": "Competition from non-banks",
            "MARKET_COMPETITION": "Competition from markets",
            "PORTFOLIO": "Asset portfolio",
            "INDUSTRY": "Industry problems",
            "RISK_TOLERANCE": "Risk tolerance",
        },
    ),
}

REGIONS: dict[str, Entry] = {"us": US, "euro-area": EURO_AREA, "japan": JAPAN}
