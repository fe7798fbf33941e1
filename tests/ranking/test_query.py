"""How a query is read. The examples are model-labelled."""

import pytest

from amvl.ranking.focus import Focus, focus
from amvl.ranking.query import MOST_TERMS, Query
from amvl.text.terms import terms

REQUESTS = """
Can you recommend a film for tonight?
What are some ways to sleep better?
Where should I take my parents for dinner?
Plan a menu for Saturday
Write a cleanup job for old sessions
book me a dinner
I was in Rome last year and it was great. Any ideas for this summer?
My back has been sore, what can I do about it?
how do i get wine out of a carpet
What's the best way to learn Dutch?
I’m looking for a new laptop.
Tidy this up
Fix flaky login test
What kind of dog would suit a small flat?
I was wondering if you could suggest a book
Please refactor the parser
Is it safe to run with a cold?
Tell me a bedtime story
Remind me to call the vet
Do you have any tips for a long flight?
You suggested Lisbon. Can you recommend somewhere else?
Which laptop would you recommend?
What should I cook if Ann was sick yesterday?
"""
QUESTIONS = """
Where did I park?
How many plants do I have?
What would Ann like?
What is my locker code?
Can you remind me where the spare key is?
What advice did Ann give about the best way to save?
What are some of Ann's hobbies?
Who is my best friend?
what port does staging use
Do you remember what I ordered?
Tell me about my sister
Could you tell me when the lease ends?
What does the doctor recommend?
Would Ann enjoy a good thriller?
How do I usually get to work?
Summarise what I did last week
Have I been to Porto?
¿Dónde vivo?
我住在哪里？
"""
OF_THE_ASSISTANT = """
What was the wine you recommended?
Which libraries did you list for parsing?
You gave me a recipe for dal. Can you repeat it?
Remind me of the poem you wrote
What was your advice on the deposit?
"""
NEITHER = """
build failure staging
book club
Plan for the weekend
order number 4412
wifi password
I moved to Oslo in May.
When I was young, we had a dog
https://example.com/a?b=1
best friend birthday
"""


def parsed(text, history=()):
    return Query.parse(focus(text, history), None)


@pytest.mark.parametrize(
    ("examples", "expected"),
    [
        (REQUESTS, (True, True, False)),
        (QUESTIONS, (False, True, False)),
        (OF_THE_ASSISTANT, (False, True, True)),
        (NEITHER, (False, False, False)),
    ],
    ids=["requests", "questions", "of the assistant", "neither"],
)
def test_what_a_query_wants(examples, expected):
    queries = map(parsed, examples.strip().splitlines())
    wrong = [q.text for q in queries if (q.is_request, q.is_sentence, q.asks_assistant) != expected]
    assert not wrong


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Where does Ann keep config.yaml?", "Ann config.yaml"),
        ("Upgrade to 3.12 failed with ERR-4012", "3.12 ERR-4012"),
        ('Who wrote "blue train"? Tell me by Friday', "blue train"),
        ("Ann's getUser isn't Bob's", "Ann getUser Bob"),
        ("WHERE IS THE KEY", ""),
    ],
)
def test_names(text, names):
    assert parsed(text).names == set(terms(names))


def test_the_background_weighs_less_however_long_it_is():
    background = " ".join(f"word{n}" for n in range(300))
    query = Query.parse(Focus("red bike lock", background, 0.5), None)
    assert [query.terms.pop(term) for term in terms("red bike lock")] == [1, 1, 1]
    assert sum(query.terms.values()) == pytest.approx(1.5)
    assert len(Query.parse(Focus(background, background + " more", 0.5), None).terms) == MOST_TERMS


def test_a_background_with_no_weight_has_no_terms():
    assert Query.parse(Focus("bike", "timeout", 0.0), None).terms == {terms("bike")[0]: 1}


def test_a_message_with_no_subject_takes_the_terms_and_intent_of_its_topic():
    query = parsed("Yes please", [("user", "Find a hotel in Seville"), ("assistant", "Shall I?")])
    assert list(query.terms) == terms("find hotel Seville")
    assert query.names == set(terms("Seville"))
    assert query.is_request
