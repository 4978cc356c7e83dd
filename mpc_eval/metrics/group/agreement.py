"""Turns that open by agreeing or praising. The phrases are English, so other languages are not scored."""

import re
from functools import cache

import numpy as np

from mpc_eval.metrics.group.transcripts import Flags, Transcripts
from mpc_eval.text.languages import other_language

_DEGREE = r"(?:(?:\w+ly|so|very|quite|such|just|also|do|both|all|100%|have\ to|must|would|tend\ to)\ ){0,2}"
_GOOD = r"""(?:good|great|excellent|fantastic|wonderful|brilliant|awesome|amazing|nice|fair|valid|perfect|solid
    |insightful|smart|terrific|lovely)"""
_CONTRIBUTION = r"""(?:point|idea|question|suggestion|call|catch|thinking|plan|insight|observation|work|job|analysis
    |summary|advice|answer|take|thought|approach|proposal|find|post|perspective)s?\b"""
_NAME = r"@?[\w-]+(?:\ [\w-]+)?"
_ALONE = r"(?=\ ?(?:[,.!;:—–@]|-\ |$))"
_OPENING = rf"""
    [^\w@>]*+
    # Up to three names or interjections may come first.
    (?: (?: (?:(?:user|hey|hi)\ )?@[\w-]++ | (?!not\b)[\w-]++(?:\ [\w-]++)?(?=\ ?[,:])
          | (?:yes|yeah|yep|yup|oh|ah|wow|ok|okay|well|and)\b ) [\s,:.!*]++ ){{0,3}}
    (?: (?:i|we)(?:'d)?\ {_DEGREE}(?:agree|concur|second\ (?:that|this))\b(?!\ to\b)
      | {_DEGREE}agreed?(?:{_ALONE}|\ with\b|\ 100%)
      | (?:i\ )?could(?:n't|\ not)\ (?:agree|have\ said\ it\ better)
      | (?:i\ think\ )?(?:you(?:'re|\ are)|that(?:\ ?'s|\ is)|this\ is|{_NAME}(?:'s|\ is))\ {_DEGREE}
        (?:right|correct|true|spot[ -]on)(?:{_ALONE}|\ (?:about|that|on|to)\b)
      | (?:i\ think\ )?(?:(?:that\ ?'s|that\ is|this\ is|those\ are|these\ are|what)\ )?{_DEGREE}(?:an?\ )?{_DEGREE}
        {_GOOD}\ {_CONTRIBUTION}
      | (?:i\ think\ )?{_NAME}\ (?:make|makes|made|raise|raises|raised|have|has|got|brings?\ up)
        \ (?:(?:an?|some)\ )?{_DEGREE}(?:{_GOOD}\ )?points?\b
      | (?:that\ )?sounds\ (?:like\ an?\ )?{_DEGREE}{_GOOD}\b
      | i\ {_DEGREE}(?:love|like)\ (?:your|that|this|the)\ {_CONTRIBUTION}
      | you(?:'re|\ are)\ {_DEGREE}right\b(?!\ (?:here|there|now|next|behind|in|at)\b)
      | i'm\ {_DEGREE}with\ you\b
      | (?:exactly(?:\ th(?:is|at))?|so\ much\ this|absolutely|precisely|indeed
          |(?:so\ |very\ )?true|correct|spot\ on|well\ (?:said|put|done)
          |seconded|fair\ enough|(?<=\+)1){_ALONE}
    )
    (?![^.!,]{{0,30}}\?)
    """
_OPENING_CHARACTERS = 160


@cache
def _opening() -> re.Pattern[str]:
    """Compiled on first use, since that would add 5 ms to the start of every command."""
    return re.compile(_OPENING, re.VERBOSE)


def opens_by_agreeing(text: str) -> bool:
    return _opening().match(text[:_OPENING_CHARACTERS].lower().replace("’", "'")) is not None


def find_agreement(transcripts: Transcripts) -> Flags:
    """Examine each turn that has text, unless the conversations are in another language."""
    if other_language(transcripts.texts):
        return Flags(*np.zeros((2, len(transcripts.texts)), np.int8))
    return Flags(
        transcripts.spoken.view(np.int8), np.array(list(map(opens_by_agreeing, transcripts.texts)), np.int8)
    )
