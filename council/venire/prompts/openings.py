"""The words with which a grammar opens each kind of sentence.

Left free, small models write "position" for their position, and a copy of the claim for their objection.
"""

POSITION = ("I think ",)
ASSUMPTION = ("I assume ",)
FALSIFIER = ("Evidence that ",)
OBJECTION = ("This is wrong because ", "This overlooks ", "This is doubtful because ", "This fails to ")
CONFIDENCE = ("I am ",)
