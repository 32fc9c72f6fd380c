"""Scripted seats for the tests."""


def fake(model, *rules, **settings):
    """Each rule is (text in the prompt, vote), or a vote for every prompt."""
    script = [{"when": rule[0], "vote": rule[1]} if isinstance(rule, tuple) else {"vote": rule} for rule in rules]
    return {"id": f"fake:{model}", "script": script, **settings}


def panel(*votes):
    return [fake(number, vote) for number, vote in enumerate(votes)]


RANDOM = ["fake:a", "fake:b", "fake:c"]
