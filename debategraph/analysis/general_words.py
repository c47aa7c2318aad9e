"""English words that could stand in a debate on anything, and so name no subject."""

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
