"""The words with which a grammar opens each kind of sentence.

Left free, small models write "position" for their position, and a copy of the claim for their objection.
"""

POSITION = ("I think ",)
ASSUMPTION = ("I assume ",)
FALSIFIER = ("Evidence that ",)
OBJECTION = ("This is wrong because ", "This overlooks ", "This is doubtful because ", "This fails to ")
CONFIDENCE = ("I am ",)
OPTION = ("I propose that ",)
RATIONALE = ("This is the best option because ",)
TRADE_OFF = ("The downside is that ",)
RISK = ("There is a risk that ",)
PREFERENCE = ("The best answer is ",)
VIEW = ("This member holds that ",)
OPPOSED_VIEW = ("The other side holds that ",)
SETTLEMENT = ("It would be settled by ",)
RULING = ("In my answer I ",)
