"""Random walks through grammars, with the tokenizers of real models."""

import json
import random
from functools import cache

import jsonschema
import numpy as np
import pytest
import torch
import xgrammar
from huggingface_hub import snapshot_download
from pydantic import create_model

from venire.papers import fields, quorum, reasons, verdicts
from venire.papers.parsing import Paper
from venire_serving import grammar, schema
from venire_serving.contract import Sampling
from venire_serving.plans import WritePlan
from venire_serving.tree.choosing import choose
from venire_serving.tree.loading import load_chat
from venire_serving.tree.reply import Reply
from venire_serving.vocabulary import Vocabulary

MODELS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "ibm-granite/granite-4.0-350m"]
EVIDENCE = ['He said "no".\tThen he left. C:\\temp is full', "東京は晴れ。明日は雨。"]
PAPERS = {
    "sheet": quorum.Sheet,
    "critique": quorum.critique({"A": ['It is "cheap".', "It is fast."], "B": ["東京\\"]}),
    "revision": quorum.revision(6),
    "grading": verdicts.grading(["Student 1", "Student 3"]),
    "ranking": create_model("Ranking", __base__=Paper, order=fields.permutation("ABCDE")),
    "reason": reasons.reason(EVIDENCE),
}
SHORT = {"type": "string", "maxLength": 5}
OWN = {
    "bounded text": {"type": "string", "minLength": 3, "maxLength": 6},
    "optional fields": {"properties": {"a": SHORT, 'b"': {"type": "null"}, "c": SHORT}, "required": ["c", "d"],
                        "additionalProperties": {"type": "boolean"}},
    "tuple": {"prefixItems": [{"const": 1}, SHORT], "items": {"enum": ["x", [1, {}]]}, "minItems": 3, "maxItems": 5},
    "numbers": {"prefixItems": [{"type": "integer", "minimum": -12, "exclusiveMaximum": 140},
                                {"type": "number", "exclusiveMinimum": 0.25, "maximum": 0.5},
                                {"multipleOf": 5, "minimum": 1, "maximum": 30}], "items": False, "minItems": 3},
    "subset": {"items": {"enum": ["a", "ab", 1]}, "uniqueItems": True, "minItems": 1, "maxItems": 2},
    "union": {"oneOf": [{"properties": {"k": {"const": k}, "v": v}, "required": ["k", "v"]}
                        for k, v in enumerate([SHORT, {"type": ["boolean", "null"]}])]},
    "shapes": {"prefixItems": [{"format": "date"}, {"format": "uuid"}, {"pattern": "^[A-C]{2}-.\\d$"}], "items": False,
               "minItems": 3},
    "references": {"$defs": {"s": SHORT}, "items": {"allOf": [{"$ref": "#/$defs/s"}]}, "maxItems": 3},
    "bare number": {"type": "integer", "minimum": 1, "maximum": 500},
}  # fmt: skip


@cache
def vocabulary(model):
    chat = load_chat(snapshot_download(model, allow_patterns=["*.json", "*.txt", "*.jinja"]))
    return Vocabulary(chat, len(chat.tokenizer), [chat.tokenizer.eos_token_id])


@cache
def tastes(model):
    """Uniform noise seldom draws an escape, a bare byte or a full stop, so some walks prefer those."""
    pieces = vocabulary(model).pieces
    likes = (
        lambda piece: False,
        lambda piece: b'"' not in piece and b"]" not in piece,
        lambda piece: len(piece) == 1,
        lambda piece: len(piece) < 4 and not piece.isascii(),
        lambda piece: len(piece) < 4 and any(mark in piece for mark in (b"\\", b".", b"u")),
    )
    return [12.0 * torch.tensor(list(map(like, pieces))) for like in likes]


def walk(model, given, seed, budget):
    words, chance = vocabulary(model), np.random.default_rng(seed)
    noise = torch.from_numpy(chance.gumbel(size=2 * words.size).astype(np.float32))
    reply = Reply(WritePlan([1, 2], Sampling(budget), words.grammar(given, budget), [], []), words)
    while not reply.ending:
        start = chance.integers(words.size)
        logits = noise[start : start + words.size] + tastes(model)[seed % 5]
        reply.take(*choose(logits[None], [int(logits.argmax())], [reply.terms()], words))
    return reply.writing(words.spell(reply.written).decode(errors="replace"), 0)


def matcher_of(words, given):
    return words.matcher(words.grammar(given, 4096))


def accepts(given, text):
    matcher = matcher_of(vocabulary(MODELS[0]), given)
    return matcher.accept_string(text) and matcher.is_completed()


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("name", PAPERS)
def test_every_walk_ends_in_a_valid_paper_within_the_budget(model, name):
    given = PAPERS[name].grammar_schema()
    budget = int(grammar._Builder(0, 0).grammar(schema.reduce(given)).tokens)
    for seed in range(5):
        writing = walk(model, given, seed, budget)
        assert writing.ending == "stop"
        jsonschema.validate(json.loads(writing.text), given)
        paper = PAPERS[name].parse(writing.text)
        assert name != "reason" or reasons.is_quote(paper.quote, EVIDENCE)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("name", OWN)
def test_every_walk_meets_a_users_schema(model, name):
    for seed in range(15):
        writing = walk(model, OWN[name], seed, 300)
        assert writing.ending == "stop"
        jsonschema.validate(json.loads(writing.text), OWN[name], format_checker=jsonschema.FormatChecker())
        assert "\ufffd" not in writing.text


def test_a_bounded_string_keeps_its_escapes_and_no_raw_control():
    bounded = {"type": "string", "maxLength": 40}
    assert accepts(bounded, json.dumps('a "b" \\ \t \n é'))
    assert not accepts(bounded, '"a\tb"')
    assert not accepts(bounded, json.dumps("a" * 41))
    assert not accepts(bounded, '"\\ud800"')


def test_whitespace_is_fixed():
    assert accepts({}, '{"a": [1, "x", null, {}]}')
    assert not any(accepts({}, text) for text in ('{ "a": 1}', '{"a":  1}', "[1,\n2]", " 1"))


@pytest.mark.parametrize(
    ("text", "fits"),
    [
        ("About 3.5 days, e.g. in the U.S. or at example.com, is enough.", True),
        ('Then Dr. Lee said "never again."', True),
        ("東京は晴れ。", True),
        ("It is so. It is not.", False),
        ("Is it?It is.", False),
        ("東京は晴れ。明日は雨。", False),
        ("", False),
    ],
)
def test_a_sentence_ends_at_its_end(text, fits):
    assert accepts({"type": "string", "x-sentences": 1}, json.dumps(text, ensure_ascii=False)) == fits


def test_a_string_that_hits_its_cap_is_marked():
    given = {"prefixItems": [{"const": "a"}, {"type": "string", "x-tokens": 9}, SHORT], "items": False, "minItems": 3}
    endless = walk(MODELS[0], given, 1, 100)
    assert list(endless.capped) == json.loads(endless.text)[1:]
    words = vocabulary(MODELS[0])
    matcher, tokens = matcher_of(words, given), words.tokenise([], b'["a", "Short.", "ab"]')
    assert all(map(matcher.accept_token, tokens))
    assert words.capped(matcher, tokens) == ()


@pytest.mark.parametrize("model", MODELS)
def test_no_control_token_passes_for_text(model):
    words = vocabulary(model)
    matcher, mask = matcher_of(words, {"type": "string"}), xgrammar.allocate_token_bitmask(1, words.size)
    assert matcher.accept_string('"a')
    matcher.fill_next_token_bitmask(mask)
    allowed = xgrammar.testing.bitmask_to_bool_mask(mask, words.size)[0]
    assert not allowed[list(words._chat.control_tokens)].any()


@pytest.mark.parametrize("model", MODELS)
def test_forced_text_has_the_tokenizers_own_tokens(model):
    """A model that would write this text unaided is fed the very tokens that it would have written."""
    words, given = vocabulary(model), quorum.Sheet.grammar_schema()
    claims = [{"n": n, "text": text} for n, text in enumerate(["It is cheap.", "Nobody minds"], 1)]
    text = json.dumps(
        {
            "position": "I think we should.",
            "claims": claims,
            "assumptions": ["I assume very little."],
            "would_change_my_mind": ["Evidence that it fails."],
            "confidence": 0.75,
            "nuance": "None.",
        }
    )
    wanted, draws = words.tokenise([], text.encode()), 0
    reply = Reply(WritePlan(words.tokenise([], b"Reply:\n"), Sampling(), words.grammar(given, 4096), [], []), words)
    while not reply.ending:
        assert reply.written == wanted[: len(reply.written)]
        reply.add(wanted[len(reply.written)])
        draws += 1
    assert reply.written == wanted
    assert draws < 0.6 * len(wanted)


def test_rankings_reach_every_permutation():
    given = create_model("Ranking", __base__=Paper, order=fields.permutation("ABC")).grammar_schema()
    orders = ["".join(random.Random(seed).choices("ABC", k=3)) for seed in range(200)]
    accepted = {order for order in set(orders) if accepts(given, json.dumps({"order": list(order)}))}
    assert accepted == {"ABC", "ACB", "BAC", "BCA", "CAB", "CBA"}
