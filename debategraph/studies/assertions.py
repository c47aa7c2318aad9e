"""Tell a claim with content from a question, the mere name of a subject, or a retort, by its words."""

import re
from itertools import takewhile

from debategraph.text.quotations import phrase_of
from debategraph.text.sentences import WORD, plain_words

_GRAMMAR = """
    a an the this that these those some any no none all both each every either neither other others
    another such same own much many more most few fewer less least several enough one ones two three
    first second third last next i me my mine myself we us our ours ourselves you your yours
    yourself yourselves u ur he him his himself she her hers herself it its itself they them their
    theirs themselves who whom whose which what whatever whoever when where why how whether there
    here someone somebody something somewhere somehow anyone anybody anything anywhere everyone
    everybody everything everywhere nobody nothing nowhere else am is are was were be been being
    have has had having do does did done doing can cannot could will would shall should may might
    must ought not nor dont doesnt didnt isnt arent wasnt cant wont im ive youre thats theres whats
    and or but if unless because since so as than then though although while whereas until yet
    however therefore thus hence also too of in on at to for from by with without about against
    between among into onto over under up down out off through before after above below across
    along around away back behind beyond despite during except like per regarding toward towards
    upon via within etc
"""
_ADVERBS = """
    very quite rather pretty just only even still already again ever never always often sometimes
    usually now once twice soon earlier later ago anymore anyway almost perhaps maybe indeed instead
    otherwise besides regardless nevertheless well far further somewhat kinda altogether whatsoever
    actually apparently basically certainly definitely entirely especially essentially exactly
    frankly hardly hopefully literally merely mostly necessarily obviously personally possibly
    precisely probably simply totally unfortunately utterly absolutely incredibly extremely highly
    yes yeah yep yup nope nah ok okay oh ah um hmm wow hey huh oops lol haha please sorry imo imho tbh btw
"""
_IRREGULAR = """
    said told thought knew known meant understood misunderstood saw seen heard felt made took taken
    gave given got gotten getting went gone came kept left found shown wrote written spoke lost
    tried tries putting letting stopped brought held stood proven lying denied denies replied
    replies implied implies applies admitted referring gonna gotta wanna better best worse worst
    people
"""
_VAGUE = """
    thing stuff way kind sort type part bit lot time place case matter issue problem situation
    person guy dude folk buddy friend end side rest difference start begin go come get give take
    make put keep let try use need want seem appear look see hear feel find show happen mean work
    help stop leave bring hold stand turn change follow depend tend apply care mind bother wait
    hope wish love enjoy big small little long large huge whole entire complete total full real
    actual general particular specific certain sure possible impossible likely unlikely different
    similar simple easy hard difficult clear obvious plain important main new old close serious
"""
_TALK = """
    say tell talk speak ask answer question reply respond response read write post comment thread
    forum topic subject op link source article quote cite citation statement sentence word term
    claim assert assertion argue argument debate discuss discussion point reason reasoning logic
    example analogy comparison context definition explain explanation mention refer address state
    suggest imply assume assumption conclude conclusion premise prove proof evidence fact truth
    support refute rebuttal deny admit accept agree disagree concede contradict contradiction
    correct mistake error fallacy strawman straw hominem semantics opinion view position idea notion
    think know believe guess suppose doubt wonder imagine consider realize realise understand
    misunderstand remember forget notice miss ignore confuse repeat clarify provide present fail
    contrary sense sound clue thank apologize apology welcome joke lie
"""
_VERDICTS = """
    good bad great fine nice excellent awesome amazing perfect poor terrible awful horrible right
    wrong true false untrue incorrect accurate inaccurate valid invalid fair reasonable logical
    illogical relevant irrelevant honest dishonest interesting funny hilarious sad glad happy afraid
    odd strange weird typical pointless meaningless useless nonsense rubbish garbage absurd
    ridiculous silly stupid stupidity dumb crazy insane pathetic ignorant ignorance idiot idiotic
    moron fool liar troll insult crap shit bullshit bs fuck damn ass asshole suck
"""


def _forms(word: str) -> list[str]:
    """With its regular endings. That some of these are no words does no harm."""
    stem = word.removesuffix("e")
    return [word, f"{word}s", f"{word}ly", f"{stem}es", f"{stem}ed", f"{stem}ing"]


GENERAL_WORDS = frozenset(f"{_GRAMMAR} {_ADVERBS} {_IRREGULAR}".split()).union(
    *map(_forms, f"{_VAGUE} {_TALK} {_VERDICTS}".split())
)


LEAST_WORDS = 3
SHORT_CLAIM = 20  # words
NEEDED_AFTER_PRONOUN = 4  # words that name a subject; chosen on claims from five communities
_QUESTION = re.compile(r"\?[\W_]*\Z")
_OPENS_QUESTION = re.compile(
    r"\W*(?:who|what|when|where|why|how|which|is|are|was|were|do|does|did|can|could|should|would"
    r"|will|has|have)\b",
    re.IGNORECASE,
)
_AUXILIARY = re.compile(
    r"\b(?:am|is|are|was|were|has|have|had|do|does|did|can|cannot|could|will|would|shall|should"
    r"|may|might|must|ought|needs?)\b|\wn['’]t\b|\b(?:it|that|there)['’]s\b|\w['’]re\b",
    re.IGNORECASE,
)
_STATES_A_VIEW = re.compile(r"\bCMV\b|\b(?:I (?:think|believe)|unpopular opinion)\b", re.IGNORECASE)
_FULL_STOP = re.compile(r"(?<!\.)\.\s*\Z")
_ADDRESSES = re.compile(r"\b(?:you|your|youre|yours|yourself|u|ur)\b", re.IGNORECASE)
_ADVISES = re.compile(r"\byou (?:should|must|ought)\b", re.IGNORECASE)
_REPORTS_TALK = re.compile(
    r"\bI(?:['’]\w+)? (?:\w+ ){0,2}(?:said|stated|asked|wrote|posted|meant|claim|saying|asking)\b",
    re.IGNORECASE,
)
_DENIES_EXISTENCE = re.compile(r"\bthere(?: is| are|['’]s) no\b", re.IGNORECASE)
_HANDLE = re.compile(r"\b[^\W_]+_\w+")  # a user's or an emoji's name
_WHOLE_SENTENCE = re.compile(r"[^a-z].*(?<!\.)[.!]\W?", re.DOTALL)
_PERSONAL = {"i", "im", "me", "my", "you", "your"}
_PRONOUNS = {"it", "its", "this", "that", "thats", "these", "those", "they", "he", "she", "i", "im"}
_HEDGE = re.compile(
    r"\bI (?:do |don['’]t |do not |would )?(?:think|believe|say|argue|contend|guess|feel)(?: that)?\b",
    re.IGNORECASE,
)


def is_question(text: str) -> bool:
    return bool(_QUESTION.search(text[-20:]))


def is_subject(text: str) -> bool:
    """Whether it only asks or names something, as "Death penalty?" and "nuclear power" do."""
    return is_question(text) or len(WORD.findall(text)) < LEAST_WORDS


def title_asserts(title: str) -> bool:
    """Most titles name a subject, so one must show that it is a sentence to count as a claim."""
    if is_subject(title):
        return False
    if _STATES_A_VIEW.search(title) or _FULL_STOP.search(title):
        return True
    return bool(_AUXILIARY.search(title)) and not _OPENS_QUESTION.match(title)


def has_content(text: str) -> bool:
    """Whether it states something about a subject that it names, and so can be read on its own.

    That takes two words which are not general ones. One is enough as the subject of a statement
    ("Evolution is a fact"), and it takes more after a pronoun ("That is an old myth"). What speaks
    to its reader is about the exchange, unless it gives advice.
    """
    if is_question(text) or text.endswith(":") or _REPORTS_TALK.search(text):
        return False
    text = _HEDGE.sub("", text)
    count = len(subject_words(text))
    if _ADDRESSES.search(text):
        return bool(_ADVISES.search(text)) and count >= 2
    opening = takewhile(lambda word: not _names_subject(word), _words(text))
    if _PRONOUNS.intersection(opening):
        return count >= NEEDED_AFTER_PRONOUN
    verb = _AUXILIARY.search(text)
    if not verb:
        return count >= 2 and not text.istitle()  # which would be a heading
    if count == 1:
        return bool(subject_words(text[: verb.end()]) or _DENIES_EXISTENCE.search(text))
    return count >= 2


def plainness(text: str) -> float:
    """How well a claim can stand for others: 1 for a short, whole and impersonal sentence.

    Each way in which it falls short of that halves it.
    """
    words = _words(_HEDGE.sub("", text))
    faults = [
        not _WHOLE_SENTENCE.fullmatch(text),
        not _AUXILIARY.search(text),
        not _PERSONAL.isdisjoint(words),
        not _PRONOUNS.isdisjoint(words[:1]),
        len(words) > SHORT_CLAIM,
        len(words) > 2 * SHORT_CLAIM,
    ]
    return 0.5 ** sum(faults)


def subject_words(text: str) -> list[str]:
    """Its words that are not general ones, in lower case."""
    return list(filter(_names_subject, _words(text)))


def _names_subject(word: str) -> bool:
    return word not in GENERAL_WORDS and len(word) > 1 and not word.isdigit()


def _words(text: str) -> list[str]:
    """In lower case, with "it's" as "it" and "won't" as "not"."""
    words = phrase_of(_HANDLE.sub("", plain_words(text)))
    return ["not" if word.endswith("n't") else word.partition("'")[0] for word in words]
