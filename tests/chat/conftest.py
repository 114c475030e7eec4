import pytest


@pytest.fixture(autouse=True)
def vocabularies(data):
    """OpenAI's chat models need cl100k_base and o200k_base."""
