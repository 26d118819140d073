"""Search, Wikipedia and the weather, against replies shaped as each service gives them."""

from urllib.parse import quote

from tests.support.sites import reply

QUERY = "tea & cake? 100% #1"


def outcomes(owner, site, path, pages, tool, **arguments):
    found = []
    for site.pages[path] in pages:
        called = owner.call(tool, **arguments)
        found.append(called.get("error", {}).get("code") or called["words"])
    return found


def duck(url, title, kind="web-result"):
    return f"""<div class="result results_links {kind}"><div class="links_main result__body">
        <h2 class="result__title"><a rel="nofollow" class="result__a" href="{url}">{title}</a></h2>
        <a class="result__snippet" href="{url}">All about <b>tea</b> &amp; more</a></div></div>"""


def test_duckduckgo(surfer, site):
    through = f"//duckduckgo.com/l/?uddg={quote('https://tea.example/?a=1&b=2', safe='')}&amp;rut=9"
    results = duck("https://ads.example/", "Buy", "result--ad") + duck(through, "Tea")
    results += duck("javascript:x()", "Odd") + duck("https://cake.example/", "Cake")
    site.pages["/html/"] = reply(f'<!DOCTYPE html><div id="links" class="results">{results}</div>')
    assert surfer.read("web_search", query=QUERY)["hits"] == [
        {"title": title, "url": url, "snippet": "All about tea & more"}
        for title, url in [
            ("Tea", "https://tea.example/?a=1&b=2"),
            ("Cake", "https://cake.example/"),
        ]
    ]
    assert site.requests[0].query == {"q": QUERY}
    assert len(surfer.read("web_search", query="tea", limit=1)["hits"]) == 1
    pages = [
        reply('<div class="no-results">No results.</div>'),
        reply('<div class="anomaly-modal__title">Are you a bot?</div>', 202),
        reply("<p>A new design"),
        reply(status=500),
    ]
    assert outcomes(surfer, site, "/html/", pages, "web_search", query="tea") == [
        *("Nothing was found.", "rate_limited", "unavailable", "unavailable")
    ]


def test_searxng(owner, site):
    add = ("add", "web", "--search", "searxng")
    assert "--search-url" in owner.fails(*add)
    site.pages["/search"] = reply("Forbidden", 403)
    assert "search.formats" in owner.fails(*add, "--search-url", site.url)
    hit = {"url": "https://tea.example/", "title": "Tea", "content": "Hot", "engine": "bing"}
    site.pages["/search"] = reply({"query": "q", "results": [hit], "unresponsive_engines": []})
    owner.json(*add, "--search-url", site.url)
    owner.json("add", "web", "--host", "example.org")
    (found,) = owner.read("web_search", query=QUERY)["hits"]
    assert found == {"title": "Tea", "url": "https://tea.example/", "snippet": "Hot"}
    assert site.requests[-1].query == {"format": "json", "q": QUERY}
    pages = [
        reply({"results": [], "unresponsive_engines": []}),
        reply({"results": [], "unresponsive_engines": [["bing", "timeout"]]}),
        reply("Too Many Requests", 429),
        reply({"error": "No query"}, 400),
        reply({"results": [7]}),
    ]
    assert outcomes(owner, site, "/search", pages, "web_search", query="tea") == [
        *("Nothing was found.", "unavailable", "rate_limited", "invalid_argument", "unavailable")
    ]
    # The engine's host is not thereby open to other requests.
    assert owner.refused("web_fetch", url=site.url)["code"] == "denied"


def test_brave(owner, site):
    def error(status, code):
        said = {"id": "1", "status": status, "code": code, "detail": "As documented", "meta": {}}
        return reply({"type": "ErrorResponse", "error": said}, status)

    def search(asked):
        if asked.headers["X-Subscription-Token"] != "BSA-right-key":
            return error(422, "SUBSCRIPTION_TOKEN_INVALID")
        hit = {"title": "Tea", "url": "https://tea.example/"}
        hit["description"] = "It&#x27;s <strong>hot</strong>"
        return reply({"type": "search", "web": {"type": "search", "results": [hit]}})

    path = "/res/v1/web/search"
    add, site.pages[path] = (
        ("add", "web", "--search=brave", "--search-url", site.url + path),
        search,
    )
    assert "--key-stdin" in owner.fails(*add)
    assert "refused the key" in owner.fails(*add, "--key-stdin", stdin="BSA-wrong-key")
    owner.json(*add, "--key-stdin", stdin="BSA-right-key")
    owner.json("add", "web")
    assert owner.read("web_search", query=QUERY)["hits"][0]["snippet"] == "It's hot"
    pages = [
        reply({"type": "search", "query": {}}),
        error(429, "RATE_LIMITED"),
        error(422, "VALIDATION"),
    ]
    assert outcomes(owner, site, path, pages, "web_search", query="tea") == [
        *("Nothing was found.", "rate_limited", "invalid_argument")
    ]


def test_wikipedia(surfer, site):
    def page(index, title):
        url = f"https://de.wikipedia.org/wiki/{title}"
        return {"pageid": 9 - index, "title": title, "index": index, "extract": "…", "fullurl": url}

    pages = [page(2, "Teekanne"), page(1, "Tee") | {"extract": "Ein Getränk."}]
    site.pages["/de/w/api.php"] = reply({"batchcomplete": True, "query": {"pages": pages}})
    found = surfer.read("web_wikipedia", topic=QUERY, language="de")
    assert (found["title"], found["text"], found["others"]) == ("Tee", "Ein Getränk.", ["Teekanne"])
    assert site.requests[0].query["gsrsearch"] == QUERY
    assert "Equerry" in site.requests[0].headers["User-Agent"]
    surfer.read("web_wikipedia", topic="Tee", language="de", whole=True)
    assert ["exintro" in each.query for each in site.requests] == [True, False]
    pages = [
        reply({"batchcomplete": True}),
        reply({"error": {"code": "ratelimited", "info": "You've exceeded your rate limit."}}),
        reply({"error": {"code": "nosrsearch", "info": "The parameter must be set."}}),
        reply("Too many requests", 429, retry_after=1),
        reply("<p>Sign in to this network"),
    ]
    assert outcomes(surfer, site, "/en/w/api.php", pages, "web_wikipedia", topic="x") == [
        *("not_found", "rate_limited", "invalid_argument", "rate_limited", "unavailable")
    ]
    odd = surfer.refused("web_wikipedia", topic="x", language="evil.example/")
    assert odd["code"] == "invalid_argument"


def test_weather(surfer, site):
    def place(admin1, country, code, latitude):
        names = {"name": "Paris", "admin1": admin1, "country": country, "country_code": code}
        return {"id": 1, "latitude": latitude, "longitude": 2.3, **names}

    places = [
        place("Île-de-France", "France", "FR", 48.8),
        place("Texas", "United States", "US", 33.6),
    ]
    site.pages["/v1/search"] = reply({"results": places, "generationtime_ms": 0.5})
    site.pages["/v1/forecast"] = reply(
        {
            "current_units": {"time": "iso8601", "temperature_2m": "°C"},
            "current": {"time": "2027-03-01T09:00", "temperature_2m": 4.5, "weather_code": 3},
            "daily": {
                "time": ["2027-03-01", "2027-03-02"],
                "weather_code": [61, None],
                "temperature_2m_min": [-1.0, None],
                "temperature_2m_max": [7.2, None],
                "precipitation_sum": [3.1, None],
                "precipitation_probability_max": [80, None],
                "wind_speed_10m_max": [14.0, None],
            },
        }
    )
    assert surfer.call("web_weather", place="Paris")["words"].splitlines() == [
        "Paris, Île-de-France, France: now 4.5 °C, overcast.",
        "Monday 2027-03-01: light rain, -1 to 7.2 °C, 80% chance of precipitation",
        "Tuesday 2027-03-02: unknown",
        "Weather data by Open-Meteo.com. Other places so named: Paris, Texas, United States.",
    ]
    for name, latitude in (("paris, texas", "33.6"), ("Paris, USA", "33.6"), ("-3.5, 9", "-3.5")):
        assert len(surfer.read("web_weather", place=name, days=1)["days"]) == 1
        assert site.requests[-1].query["latitude"] == latitude
    assert "Paris, Texas" in surfer.refused("web_weather", place="Paris, Peru")["message"]
    pages = [
        reply({"generationtime_ms": 0.1}),
        reply({"error": True, "reason": "Minutely API request limit exceeded."}, 429),
        reply({"error": True, "reason": "Parameter count must be between 1 and 100."}, 400),
    ]
    assert outcomes(surfer, site, "/v1/search", pages, "web_weather", place="Paris") == [
        *("not_found", "rate_limited", "invalid_argument")
    ]
