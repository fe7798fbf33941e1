"""Everyday things that someone might tell an assistant, made from templates."""

import random
import re
from collections.abc import Iterator

_TEMPLATES = (
    "Cooked {dish} for {person} on {day}, and it was {verdict}",
    "Had {dish} at the {venue} near the {landmark}; it was {verdict}",
    "Need to buy {grocery} at the shop by the {landmark} before {day}",
    "Did {minutes} minutes of {sport} on {day} and felt {mood}",
    "Started a book on {subject} that {person} recommended",
    "Watched a documentary on {subject} with {person}; it was {verdict}",
    "The {project} review has moved to {day} at {hour}",
    "Spent {minutes} minutes on a {bug} in the {project}",
    "The {bug} in the {project} is fixed, and ships on {day}",
    "Meeting {person} at the {venue} on {day} at {hour}",
    "Booked a train to {city} for {month}, {price} euros return",
    "The weekend in {city} with {person} was {verdict}",
    "Paid {price} euros to have the {thing} repaired in {month}",
    "Lent the {thing} to {person} until {month}",
    "Planted {plant} on the balcony; they should be ready by {month}",
    "Practised {hobby} for {minutes} minutes and felt {mood}",
    "Thinking of {hobby} lessons as a present for {person} in {month}",
    "Appointment with the {specialist} on {day} at {hour}, near the {landmark}",
)
_CHOICES = {
    "bug": "memory leak, timeout, race condition, rounding error, flaky test, slow query",
    "city": "Ghent, Porto, Turin, Basel, Bremen, Nantes, Utrecht, Graz, Bilbao, Leipzig, Bologna",
    "day": "Monday, Tuesday, Wednesday, Thursday, Friday, Saturday, Sunday",
    "dish": "mushroom risotto, lentil soup, ramen, fish tacos, shakshuka, gnocchi, green curry, "
    "falafel, paella, dumplings, onion tart, ratatouille",
    "grocery": "coffee, olive oil, rice, lemons, oat milk, flour, batteries, soap, eggs, honey",
    "hobby": "piano, Spanish, pottery, chess, sketching, guitar, juggling, calligraphy",
    "hour": "8:30, 9:00, 10:15, 11:00, 13:30, 14:00, 15:45, 17:00",
    "landmark": "station, library, river, cathedral, market, university, harbour",
    "minutes": "15, 20, 25, 30, 40, 45, 50, 60, 75, 90",
    "month": "January, February, March, April, May, June, July, August, September, October, "
    "November, December",
    "mood": "great, worn out, calm, rusty, proud, restless, much better",
    "person": "my sister, my brother, my mother, my father, my cousin, a colleague, my manager, "
    "an old classmate, my aunt, a friend from choir",
    "plant": "tomatoes, radishes, tulips, strawberries, chillies, sunflowers, peas",
    "price": "24, 35, 48, 59, 66, 72, 85, 90, 110, 135",
    "project": "billing service, search page, mobile app, data pipeline, checkout flow, "
    "reporting tool, email digest",
    "specialist": "dentist, optician, physiotherapist, accountant, hairdresser, vet",
    "sport": "running, swimming, yoga, cycling, rowing, climbing, tennis, hiking",
    "subject": "volcanoes, Roman history, octopuses, jazz, glaciers, typography, bees, astronomy, "
    "the Silk Road, sleep, bridges",
    "thing": "bicycle, camera, tent, laptop, sewing machine, drill, projector, record player",
    "venue": "bistro, canteen, food hall, wine bar, corner cafe, night market",
    "verdict": "wonderful, disappointing, better than expected, fine, unforgettable, a bit dull",
}
_BLANK = re.compile(r"{(\w+)}")


def entries(count: int) -> Iterator[str]:
    """`count` different sentences, the same on every run."""
    chance = random.Random(0)
    choices = {blank: words.split(", ") for blank, words in _CHOICES.items()}
    seen: set[str] = set()
    while len(seen) < count:
        text = _BLANK.sub(lambda blank: chance.choice(choices[blank[1]]), chance.choice(_TEMPLATES))
        if text not in seen:
            seen.add(text)
            yield text
