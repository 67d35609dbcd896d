"""Finding and sorting studies by text, alike on SQLite and Postgres."""


def test_search_and_order_ignore_case_accents_and_stray_spaces(api):
    described = {
        "word-Bach": "Étude für ΣΟΦΟΣ",
        "word-alpha": "e\u0301tude (a+b) 100%",
        "word-zulu": "Этюд etudes [x] a\\b 漢字",
    }
    for name, description in described.items():
        api.create(name=name, description=description)

    def found(text, **query):
        query = {"search": text, "order_by": "name", "page_size": 2} | query
        pages = list(api.pages("/studies", **query))
        names = [study["name"][5:] for page in pages for study in page["studies"]]
        assert {page["total"] for page in pages} == {len(names)}
        return names

    assert found("étude") == found(" WORD- ") == ["alpha", "Bach", "zulu"]
    assert found("word-", order_by="-name") == ["zulu", "Bach", "alpha"]
    assert found("word-bach ") == found("σοφος FUR") == ["Bach"]
    assert found("(a+b) 0%") == ["alpha"]
    assert found("этюд [x] a\\b 漢") == ["zulu"]
    assert found("word.") == found("w%d") == []
