import pytest

from adkprof.prices.book import PriceBook


@pytest.fixture(scope="session")
def book():
    return PriceBook()


@pytest.fixture
def book_with(project):
    """A book with the given text as the user's rates file."""

    def build(text, **options):
        path = project / "rates.toml"
        path.write_text(text, encoding="utf-8")
        return PriceBook(path, **options)

    return build
