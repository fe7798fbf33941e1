"""The default embedder reads only English, so other languages are found by their words."""

import pytest
from kit import texts

NOTES = {
    "es": [
        "Mi hermana trabaja en una panadería del centro",
        "Los vecinos compraron dos bicicletas para el verano",
        "El médico me recetó unas pastillas para la tos",
        "Tenemos que pintar la cocina antes de la mudanza",
    ],
    "ru": [
        "Моя сестра работает в городской библиотеке",
        "Соседи купили новую машину прошлой зимой",
        "Врач выписал таблетки от кашля",
        "Нужно покрасить кухню до переезда",
    ],
    "zh": ["我姐姐在图书馆工作", "邻居买了两辆自行车", "医生开了止咳药", "搬家之前要粉刷厨房"],
    "de": ["Die Kinder spielen mit den Hunden im Garten", "Wir haben die Rechnungen schon bezahlt"],
    "fr": ["Les chevaux sont dans le pré derrière la ferme", "Nous avons réservé les billets"],
}


@pytest.fixture(scope="module")
def notes(shared):
    scope = shared.scope("notes")
    scope.add_many(text for own in NOTES.values() for text in own)
    return scope


@pytest.mark.parametrize(
    ("query", "language", "number"),
    [
        ("¿Compró el vecino una bicicleta?", "es", 1),
        ("cocinas", "es", 3),
        ("библиотека", "ru", 0),
        ("машина у соседей", "ru", 1),
        ("Ist die Rechnung für uns?", "de", 1),
        ("Où est le cheval ?", "fr", 0),
        ("自行车", "zh", 1),
    ],
)
def test_a_word_is_found_in_another_form(notes, query, language, number):
    hit = notes.recall(query, learn=False)[0]
    assert hit.passage == NOTES[language][number]
    assert hit.parts.keyword > 0


@pytest.mark.parametrize(
    "query",
    [
        "¿Cuál es la montaña más alta de África?",
        "Какая самая высокая гора в Африке?",
        "非洲最高的山是哪座？",
    ],
)
def test_sharing_a_language_is_not_enough_for_a_context(notes, query):
    assert notes.context(query, learn=False).text == ""


@pytest.mark.parametrize(
    ("query", "language"),
    [
        ("¿Qué pastillas me recetó el médico?", "es"),
        ("Какие таблетки выписал врач?", "ru"),
        ("止咳药", "zh"),
    ],
)
def test_a_context_has_only_the_memory_that_was_asked_for(notes, query, language):
    assert texts(notes.context(query, learn=False).hits) == [NOTES[language][2]]


def test_a_sentence_whose_function_words_are_all_english_too_is_found(notes):
    hits = notes.context("Wo ist das Kind mit dem Hund?", learn=False).hits
    assert texts(hits) == [NOTES["de"][0]]
