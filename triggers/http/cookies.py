"""The cookies of one chain of redirects. They are dropped with it, since one wait's would change another's answer."""

from dataclasses import replace

from .request import Request


class Cookies:
    def __init__(self) -> None:
        import aiohttp

        self._jar = aiohttp.CookieJar(unsafe=True, quote_cookie=False)  # Also from a server that is known by address.

    def keep(self, request: Request, fields: list[tuple[str, str]]) -> None:
        """Take those among the headers of the answer to `request`."""
        given = [value for name, value in fields if name.lower() == "set-cookie"]
        self._jar.update_cookies_from_headers(given, request.url)

    def added_to(self, request: Request) -> Request:
        """The request with those for its URL, each in place of its own cookie of that name."""
        if not (kept := self._jar.filter_cookies(request.url)):
            return request
        headers = dict(request.headers)
        own = headers.pop(next((name for name in headers if name.lower() == "cookie"), ""), "")
        pairs = [pair.strip() for pair in own.split(";") if pair.strip() and pair.partition("=")[0].strip() not in kept]
        pairs += [f"{cookie.key}={cookie.coded_value}" for cookie in kept.values()]
        return replace(request, headers=headers | {"Cookie": "; ".join(pairs)})
