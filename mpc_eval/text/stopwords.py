"""The stop list of the persona metrics."""

from mpc_eval.data.formats.lines import line_blocks
from mpc_eval.support.files import PathLike, open_input
from mpc_eval.text.interning import END
from mpc_eval.text.tokenisers import PERSONA_WORDS

# Function words only, by class. The last two lines are what apostrophes leave of contractions.
_FUNCTION_WORDS = """
    a an the this that these those some any each every either neither no another other such all both
    few many much more most less several
    i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his himself
    she her hers herself it its itself they them their theirs themselves
    someone somebody something anyone anybody anything everyone everybody everything nobody nothing none
    who whom whose which what when where why how whoever whatever whenever wherever there here
    be am is are was were been being have has had having do does did doing
    will would shall should can cannot could may might must ought
    about above across after against along among around as at before behind below between beyond by down
    during for from in into of off on onto out over since through to toward towards under until up upon
    with within without
    and but or nor so yet if because although though while whether unless than then not too very also just only
    s t m d ll re ve n ca wo
    ain aren couldn didn doesn don hadn hasn haven isn mustn shan shouldn wasn weren wouldn
"""


def load_stopwords(path: PathLike | None, encoding: str) -> frozenset[str]:
    """The built-in list, or the words of a file, tokenised like replies."""
    if path is None:
        return frozenset(_FUNCTION_WORDS.split())
    with open_input(path) as stream:
        lines = "".join(text for _, text in line_blocks(stream, str(path), encoding)).splitlines()
    words = " ".join(line for line in lines if not line.lstrip().startswith("#"))
    return frozenset(PERSONA_WORDS.split(words + END).split())
