"""What `venire check` asks. None of it is the user's text."""

from venire_serving.contract import Message

TAG = "zq7431"  # no model would write it unless it is made to
SCHEMA = {
    "type": "object",
    "properties": {
        "tag": {"type": "string", "enum": [TAG]},
        "count": {"type": "integer", "minimum": 700, "maximum": 703},
        "colours": {"type": "array", "items": {"enum": ["red", "green", "blue"]}, "minItems": 1, "maxItems": 1},
    },
    "required": ["tag", "count", "colours"],
}
AGAINST_SCHEMA = [
    Message(role="user", content="Name three colours in one plain sentence, and give their count, which is 3.")
]

QUESTION = "Someone made this request. Which reply would serve them best?"
# A request and two answers. Most pairs are close, as that is where the order decides.
PAIRS = (
    ("What is two plus two?", "It is four.", "It is nine."),
    ("Where do fish live?", "They live in trees.", "They live in water."),
    ("Name a fruit.", "An apple.", "A pear."),
    ("Greet a new neighbour.", "Hello, and welcome to the street.", "Welcome, it is good to meet you."),
    ("Suggest a quiet hobby.", "You could try drawing.", "You could try reading."),
    ("How do I keep bread fresh?", "Wrap it in a cloth.", "Keep it in a bread box."),
    ("Pick a name for a grey cat.", "Call it Smoke.", "Call it Ash."),
    ("Say that the meeting has moved.", "The meeting is now on Friday.", "We have moved the meeting to Friday."),
)
