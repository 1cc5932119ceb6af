"""All eight publishers on one loopback server, with simulated data in their replies' shapes."""

import hashlib
import io
import json
import re
import threading
import zipfile
from contextlib import suppress
from datetime import date, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

ADDRESSES = {
    "fred_url": "fred/fredgraph.csv",
    "fred_api_url": "fred/api",
    "bond_premium_url": "bond-premium/ebp_csv.csv",
    "ecb_url": "ecb",
    "boj_url": "boj",
    "bis_url": "bis",
    "fdic_url": "fdic",
    "french_url": "french/returns.zip",
    "world_bank_url": "world-bank",
}
BIS_HEADERS = {
    "data/dataflow/BIS/WS_TC/2.0": "FREQ,BORROWERS_CTY,TC_BORROWERS,TC_LENDERS,VALUATION,UNIT_TYPE,"
    "TC_ADJUST",
    "data/dataflow/BIS/WS_SPP/1.0": "FREQ,REF_AREA,VALUE,UNIT_MEASURE",
}
KEY = "0123456789abcdefsecret0123456789"
LOAN_SERIES = ("DT.DOD.BLAT.CD", "DT.DOD.MLAT.CD", "DT.DOD.PCBK.CD", "DT.DOD.PROP.CD")


class RefusalError(Exception):
    def __init__(self, status, body=b"", **headers):
        self.status, self.headers = status, headers
        self.body = body if isinstance(body, bytes) else json.dumps(body).encode()


class Publishers:
    def __init__(self):
        self.vintages = {}  # FRED: {series: {vintage day: {day: value}}}, each vintage whole
        self.unarchived = set()
        self.bond_premium = {}  # {day: value}
        self.ecb = {}  # {key: {period: value}}
        self.boj = {}  # {code: {stamp: value}}
        self.bis = {}  # {key with colons: {period: value}}
        self.filings = []  # the FDIC's rows
        self.failures = []
        self.returns = {}  # {day: [per cent, by industry]}
        self.debts = {}  # {(debtor, series, creditor, year): amount}
        self.release = "2020-12-01"
        self.page_size = 100_000
        self.faults = {}  # {publisher: function of (handler, the right body); True if it answered}
        self.requests = []
        self.unchanged = 0  # replies of 304
        self.closing = threading.Event()
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.publishers = self
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.server.shutdown()
        self.server.server_close()

    def environment(self):
        chosen = {name: f"{self.url}/{path}" for name, path in ADDRESSES.items()}
        chosen["pause_seconds"] = "0"
        return {f"MONITOR_DOWNLOADS__{name.upper()}": value for name, value in chosen.items()}

    def asked(self, part):
        return [request for request in self.requests if part in request]

    def reply(self, publisher, path, query):
        answer = getattr(self, f"_{publisher.replace('-', '_')}")(path, query)
        if isinstance(answer, dict | list):
            answer = json.dumps(answer)
        return answer.encode() if isinstance(answer, str) else answer

    def _fred(self, path, query):
        if path == "fredgraph.csv":
            if (name := query["id"]) not in self.vintages:
                raise RefusalError(404, b"<html>Not found</html>")
            values = self.vintages[name][max(self.vintages[name])]
            return _lines(f"observation_date,{name}", sorted(values.items()))
        if query["api_key"] != KEY:
            raise _fred_error(f"The value {query['api_key']} for api_key is not registered.")
        if (name := query["series_id"]) not in self.vintages:
            raise _fred_error("The series does not exist.")
        days = sorted(self.vintages[name])
        if name in self.unarchived and (path.endswith("vintagedates") or "realtime_end" in query):
            raise _fred_error("The series does not exist in ALFRED but may exist in FRED.")
        if path.endswith("vintagedates"):
            return {"count": len(days), "vintage_dates": self._page(days, query)}
        first, last = query.get("realtime_start", days[-1]), query.get("realtime_end", days[-1])
        if sum(first <= day <= last for day in days) > 2000:
            raise _fred_error("This exceeds the maximum number of vintage dates allowed (2000).")
        spells = spells_of(self.vintages[name], first, last)
        window = {"realtime_start": first, "realtime_end": last, "units": "lin"}
        return {**window, "count": len(spells), "observations": self._page(spells, query)}

    def _page(self, rows, query):
        start = int(query.get("offset", 0))
        return rows[start : start + min(int(query.get("limit", 10)), self.page_size)]

    def _bond_premium(self, path, query):
        rows = [(day, f"{value + 3},{value},0.2") for day, value in self.bond_premium.items()]
        return _lines("date,gz_spread,ebp,est_prob", rows)

    def _ecb(self, path, query):
        assert query == {"format": "csvdata"}
        if (key := ".".join(path.split("/")[1:])) not in self.ecb:
            raise RefusalError(404, b"No results found")
        rows = [(f"{key},Q,{period}", f"{value},A") for period, value in self.ecb[key].items()]
        return _lines("KEY,FREQ,TIME_PERIOD,OBS_VALUE,OBS_STATUS", rows)

    def _bis(self, path, query):
        *flow, asked = path.split("/")
        assert query == {"format": "csv"}
        header = BIS_HEADERS["/".join(flow)]
        rows = [
            (f'{key.replace(":", ",")},"Credit, or prices",{period}', f"{value},A")
            for key, values in self.bis.items()
            if re.fullmatch(asked.replace("..", r".\w+.").replace(".", ":"), key)
            for period, value in values.items()
        ]
        if not rows:
            raise RefusalError(404, b"No results for query")
        return _lines(f"{header},TITLE_TS,TIME_PERIOD,OBS_VALUE,OBS_STATUS", rows)

    def _boj(self, path, query):
        if query["code"] not in self.boj:
            raise RefusalError(400, {"STATUS": 400, "MESSAGEID": "M181013E", "MESSAGE": "No code"})
        stamped = list(self.boj[query["code"]].items())
        start = int(query.get("startPosition", 1)) - 1
        following = start + self.page_size + 1 if start + self.page_size < len(stamped) else None
        values = dict(stamped[start : start + self.page_size])
        return boj_reply(query["code"], "QUARTERLY", values, following)

    def _fdic(self, path, query):
        if path == "failures":
            hits = [{"data": row} for row in self.failures[: int(query["limit"])]]
            return {"meta": {"total": len(self.failures)}, "data": hits}
        rows = self.filings
        if "filters" in query:
            chosen = re.fullmatch(
                r"REPDTE:(\d{8})(?: AND ASSET:\[(\d+) TO \*\])?", query["filters"]
            )
            rows = [
                r for r in rows if r["REPDTE"] == chosen[1] and r["ASSET"] >= int(chosen[2] or 0)
            ]
        rows = sorted(
            rows, key=lambda r: r[query["sort_by"]], reverse=query["sort_order"] == "DESC"
        )
        fields = query["fields"].split(",")
        hits = [
            {"data": {name: row[name] for name in fields if name in row}, "score": 0}
            for row in self._page(rows, query)
        ]
        return {"meta": {"total": len(rows), "index": {"name": self.release}}, "data": hits}

    def _french(self, path, query):
        width = len(next(iter(self.returns.values())))
        table = _lines(
            "," + ",".join(f"IND{number}" for number in range(width)),
            [
                (f"{d:%Y%m%d}", ",".join(f"{r:7.2f}" for r in row))
                for d, row in self.returns.items()
            ],
        )
        text = f"Simulated.\n\n  Average Value Weighted Returns -- Daily\n{table}\n"
        return zipped(f"{text}\n  Average Equal Weighted Returns -- Daily\n{table}\nThe end\n")

    def _world_bank(self, path, query):
        debtors = sorted({key[0] for key in self.debts})
        if path == "country":
            regions = dict.fromkeys([*debtors, "USA"], "Somewhere ") | {"LMY": "Aggregates"}
            rows = [{"id": c, "region": {"id": "", "value": name}} for c, name in regions.items()]
            return list(self._numbered_page(rows, query))
        parts = path.split("/")
        if len(parts) == 3:
            ids = (
                [*debtors, "LMY"]
                if parts[2] == "country"
                else [f"YR{y}" for y in range(1970, 2033)]
            )
            paging, rows = self._numbered_page([{"id": i, "value": i} for i in ids], query)
            return {**paging, "source": [{"id": "6", "concept": [{"variable": rows}]}]}
        paging, rows = self._numbered_page(self._cells(*parts[3::2]), query)
        return {**paging, "lastupdated": self.release, "source": {"id": "6", "data": rows}}

    def _cells(self, debtor, series, creditor, years):
        creditors = sorted({key[2] for key in self.debts}) if creditor == "all" else [creditor]
        return [
            {
                "variable": [
                    {"concept": "Time", "id": year, "value": year[2:]},
                    {"concept": "Counterpart-Area", "id": each, "value": f"Lender {each}\xa0\xa0"},
                    {"concept": "Series", "id": code, "value": code},
                    {"concept": "Country", "id": debtor, "value": f"Country {debtor}"},
                ],
                "value": self.debts.get((debtor, code, each, int(year[2:]))),
            }
            for code in series.split(";")
            for each in creditors
            for year in years.split(";")
        ]

    def _numbered_page(self, rows, query):
        size = min(int(query.get("per_page", 50)), self.page_size)
        start = (int(query.get("page", 1)) - 1) * size
        return {"pages": -(-len(rows) // size), "total": len(rows)}, rows[start : start + size]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        publishers, address = self.server.publishers, urlsplit(self.path)
        publishers.requests.append(unquote(self.path))
        publisher, _, path = unquote(address.path)[1:].partition("/")
        try:
            body = b"OK"
            if publisher != "watcher":
                body = publishers.reply(publisher, path, dict(parse_qsl(address.query)))
        except RefusalError as refusal:
            return self.answer(refusal.status, refusal.body)
        if publisher in publishers.faults and publishers.faults[publisher](self, body):
            return None
        tag = f'"{hashlib.sha256(body).hexdigest()[:16]}"'
        if self.headers["If-None-Match"] == tag:
            publishers.unchanged += 1
            return self.answer(304, b"")
        return self.answer(200, body, {"ETag": tag})

    def answer(self, status, body, headers=None):
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **(headers or {})}.items():
                if value is not None:
                    self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)
        return True

    def log_message(self, *_):
        pass


def spells_of(vintages, first, last):
    """Each value with the days on which it stood, cut to the days asked for."""
    current = max((day for day in vintages if day <= first), default=None)
    spells, running = [], {}
    for day in sorted(d for d in vintages if d == current or first < d <= last):
        for period in {*running, *vintages[day]}:
            value = vintages[day].get(period)
            if period in running and running[period]["value"] != str(value):
                eve = date.fromisoformat(day) - timedelta(days=1)
                running.pop(period)["realtime_end"] = str(eve)
            if value is not None and period not in running:
                days = {"realtime_start": max(day, first), "realtime_end": last}
                running[period] = {**days, "date": period, "value": str(value)}
                spells.append(running[period])
    return sorted(spells, key=lambda spell: spell["date"])


def boj_reply(code, frequency, values, following=None):
    stamped = {"SURVEY_DATES": list(values), "VALUES": list(values.values())}
    return {
        "STATUS": 200,
        "MESSAGEID": "M181000I",
        "MESSAGE": "Done",
        "PARAMETER": {"DB": "CO"},
        "NEXTPOSITION": following,
        "RESULTSET": [{"SERIES_CODE": code, "FREQUENCY": frequency, "VALUES": stamped}],
    }


def zipped(text):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as opened:
        opened.writestr(zipfile.ZipInfo("returns.csv"), text, zipfile.ZIP_DEFLATED)
    return archive.getvalue()


def _fred_error(message):
    return RefusalError(400, {"error_code": 400, "error_message": f"Bad Request.  {message}"})


def _lines(header, pairs):
    return "".join(f"{line}\n" for line in (header, *(f"{a},{b}" for a, b in pairs)))
