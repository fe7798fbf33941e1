"""Made-up data in the form of the public data sets."""

import json

import pytest


@pytest.fixture(scope="session")
def lockers(tmp_path_factory):
    """Writes a LoCoMo file with two facts in each sitting, and filler. Returns their paths."""

    def write(sittings):
        record, questions = {}, []
        for sitting in range(1, sittings + 1):
            turns = {f"D{sitting}:{turn}": f"locker{sitting}x{turn}" for turn in (1, 2)}
            record[f"session_{sitting}_date_time"] = f"1:00 pm on {sitting} May, 2023"
            record[f"session_{sitting}"] = [
                {"speaker": "Ann", "dia_id": id, "text": f"I rented {name}."}
                for id, name in turns.items()
            ]
            questions += [
                {"question": f"Who has {name}?", "evidence": [id], "category": 1}
                for id, name in turns.items()
            ]
        folder = tmp_path_factory.mktemp("data")
        locomo, filler = folder / "locomo.json", folder / "filler.txt"
        locomo.write_text(json.dumps([{"sample_id": "a", "conversation": record, "qa": questions}]))
        filler.write_text("\n".join(f"Book a table for {count} people." for count in range(300)))
        return locomo, filler

    return write
