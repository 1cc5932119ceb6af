"""The forms of publishers' names for series."""

ECB_KEY = r"[A-Z]\w*\.[ABDHMQSW](?:\.\w+){2,}"
BOJ_CODE = r"[A-Z0-9]+'[\w@%]+"
