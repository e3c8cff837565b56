"""Recognises a message that is nothing but plain rules. In any doubt it finds none.

The lists here only ever make it abstain: a rule that they miss is shown to a person as a candidate.
"""

import re
from itertools import combinations

from memorybot.engine.pasted import CODE_BLOCK_SIGN
from memorybot.records import Evidence
from memorybot.redact import has_placeholder
from memorybot.text import CODE_SPAN, masked, one_line
from memorybot.wording import DO_NOT, wording


def any_of(words: str) -> str:
    """Return a pattern for these words, in which "_" stands for a space."""
    return "(?:" + "|".join(word.replace("_", " ") for word in words.split()) + ")"


_LONGEST_MESSAGE = 1_000
_LONGEST_RULE = 160
_FEWEST_WORDS = 3

# Verbs of working practice. "Always fails" is a report, and "always show the total" asks for a feature.
_VERB_ALONE = any_of(
    """amend branch build code comment commit communicate connect depend deploy develop force.?push import indent
    inherit lint log merge panic prune publish push read rebase release rely ship sign sleep squash test throw
    work write"""
)
_VERB_WITH_OBJECT = any_of(
    """access activate add alter annotate apply assert assume attach avoid await block bump bundle bypass cache
    call cast catch change check cherry.pick clean close compare compile concatenate configure convert copy create
    declare define delete derive describe disable document downgrade drop duplicate edit embed enable encrypt ensure
    escape execute export expose extend fetch follow force format generate hand.edit handle hard.?code hash ignore
    include inject inline install instantiate introduce invoke keep kill label leak leave link load make mark mention
    migrate mix mock modify move mutate name nest open override overwrite parameteri[sz]e parse pass patch pin place
    prefer prefix preserve print pull put query quote raise rebuild reference regenerate register remove rename
    re.?run require reset restart reuse review rewrite run saniti[sz]e save seed set share silence skip sort
    specify split stage start stash store stub suffix suppress swallow sync tag target touch translate treat
    type.?check unwrap update upgrade upload use validate vendor verify wrap"""
)
_PREPOSITION = any_of("after as at before by for from in into of on to under when with without")
_VERB = (
    rf"(?:{_VERB_ALONE}(?![^ ,])|{_VERB_WITH_OBJECT} (?!{_PREPOSITION} )|ask (?:before|for) |wait for "
    r"|return (?:none|null|nil|undefined|`))"
)
LASTING = any_of("from_now_on going_forward as_a_(?:general_)?rule")
_THIS_PROJECT = re.compile(r"\bin this (?:repo(?:sitory)?|project|codebase)\b", re.IGNORECASE)
_LEAD_IN = re.compile(
    rf"(?:(?:(?P<lasting>{LASTING})|(?P<wide>in (?:the )?future|{_THIS_PROJECT.pattern})"
    r"|please|remember(?: to)?|important|note|(?:new )?rule)[,:]? )*",
    re.IGNORECASE,
)
_LEAD_OUT = re.compile(r",? (?:from now on|going forward)$", re.IGNORECASE)
_SCOPE = (
    r"(?:in|inside|under) (?:`+|[^\s/.]*[/.]\S*|(?:\S+ )?(?:\w+s|code|ci|production)),? "
    r"|(?:when|before|after) \w+ing\b[^,]{0,60}, "
)
_STANDING = re.compile(
    rf"(?P<scope>{_SCOPE})?(?:always|never) (?:ever |directly |manually )?{_VERB}", re.IGNORECASE
)
# "From now on skip the tests" is a leave for one session.
_ORDER = re.compile(rf"(?!skip|ignore)(?:{_SCOPE})?(?:(?:{DO_NOT}|only) )?{_VERB}", re.IGNORECASE)
_OPENING = re.compile(
    rf"(?:{_SCOPE})?(?:always|never(?! ?mind)|don'?t(?! worry)|do not|prefer|avoid|whenever|every)\b",
    re.IGNORECASE,
)

_FIRST_PERSON = "i me my mine myself we us our ours let'?s personal(?:ly)? laptop machine local"
_POINTS_BACK = """this that these those it its they them their he she him her here there above below such again too
    either both ones the_(?:same|other|new|old|first|second|third|last|previous|next|current|former|latter|one)
    the_(?:class|code|field|file|flag|folder|function|list|method|option|result|script|value|variable)s?(?=$|,|_by|_in)
    (?:line|step|option|phase|task|issue|pr)_(?:\\d+|[a-z])"""
_PASSING = """now today tonight tomorrow yet until while still currently temporarily moment meantime anything_else
    next_time continue proceed implement finish undo redo"""
_HEDGE = """maybe perhaps probably possibly might could would ideally usually guess think though tho whatever
    or_not or_something etc lol haha jk kidding thanks thx please pls ok okay mind"""
_TEMPER = r"fuck\w* shit\w* \w*damn\w* crap\w* bloody freaking hell idiot\w* stupid dumb wtf ffs"
_MANNER_OF_TALK = """answers? answering repl(?:y|ies|ying) chat (?:your|keep)_(?:responses?|tone) check_with
    (?:use|write_in)_(?:chinese|dutch|english|french|german|italian|japanese|korean|portuguese|russian|spanish)"""
_FEATURE = "banners? buttons? dialogs? dropdowns? menus? modals? popups? sidebars? spinners? tooltips?"
_DOUBTFUL_WORDS = " ".join(
    (_FIRST_PERSON, _POINTS_BACK, _PASSING, _HEDGE, _TEMPER, _MANNER_OF_TALK, _FEATURE)
)
_DOUBT = re.compile(
    rf"(?<![\w/.-]){any_of(_DOUBTFUL_WORDS)}(?![\w/-]|\.\w)"
    # Other punctuation asks, shouts, trails off or makes an aside.
    r"""|[^\w ,;.`'"/@*+=%&:()-]|: |:$|(?<!\w)\(|(?<!\()\)|\.\.|,$"""
    rf"| (?:{_PREPOSITION}|an?|the|and|or|but|if|unless|except|because|not|never|instead)$",
    re.IGNORECASE,
)
# What follows a pause must carry the rule on, or be an item of a list. It may otherwise be a remark or a task.
_ASIDE = re.compile(
    rf"(?:[,;]| -+) (?!(?:always|never|not|{DO_NOT}|use|prefer|only|then|and|or|because|unless|except|even)\b"
    r"|(?:\S+ )?\S+(?:,| and| or) )|\b(?:and|then) (?:fix|go|try|tell)\b",
    re.IGNORECASE,
)
_ONE_MACHINE = re.compile(
    r"(?<![\w.])(?:~|\$HOME|[A-Z]:\\|/(?:home|Users|Volumes|Applications|mnt|opt|tmp)\b)|://|localhost|\.local\.md"
)
_FRAGMENT_END = re.compile(r"(?<=\S[.!]) +(?=\S)|\n")
_LIST_MARKER = re.compile(r"^ {0,3}(?:[-*]|\d\d?[.)]) +", re.MULTILINE)
_TYPOGRAPHY = str.maketrans("\u2019\u2013\u2014", "'--")
_COULD_BE_A_COMMAND = re.compile(r"(?!make sure)(?:code|export|make|patch|set|sort|sync|test|touch) ")
_RETRACTION = re.compile(
    r"\b(?:scratch|ignore|forget|disregard) that\b|\bnever ?mind\b|\bjust kidding\b", re.IGNORECASE
)
_NAMES_CODE = re.compile(rf"{CODE_SPAN.pattern}|\w/|\w\.[a-z]| --\w")
_HEADS_RULES = re.compile(
    r"(?:(?:team|our) )?(?:conventions|decisions|guidelines|rules):?|#\S+|", re.IGNORECASE
)


def rules_in(item: Evidence) -> list[str]:
    """Return the plain rules of a message, unless its surroundings could qualify them."""
    if any(_RETRACTION.search(message) for message in item.later[:1]):
        return []
    if item.origin.kind == "note":
        # Notes are about much besides the repository, and any other heading may limit or reverse a line.
        is_clear = _NAMES_CODE.search(item.text) and _HEADS_RULES.fullmatch(item.context)
        return plain_rules(item.text) if is_clear else []
    is_on_a_diff = item.origin.kind == "review" and bool(item.context)
    if is_on_a_diff and not (_says_it_lasts(item.text) or _THIS_PROJECT.search(item.text)):
        return []
    return plain_rules(item.text)


def plain_rules(message: str) -> list[str]:
    """Return a rule for each sentence, or none if any part of the message is something else."""
    if len(message) > _LONGEST_MESSAGE or has_placeholder(message) or CODE_BLOCK_SIGN.search(message):
        return []
    rules = []
    for sentence in _sentences(_LIST_MARKER.sub("", message)):
        if (rule := _plain_rule(one_line(sentence))) is None:
            return []
        rules.append(rule)
    return [] if any(_may_qualify(*pair) for pair in combinations(rules, 2)) else rules


def opens_like_a_rule(message: str) -> bool:
    start = _masked(one_line(message[:_LONGEST_RULE]))
    return _says_it_lasts(start) or bool(_OPENING.match(_LEAD_IN.sub("", start, count=1)))


def _says_it_lasts(message: str) -> bool:
    lead_in = _LEAD_IN.match(message)
    return bool(lead_in and (lead_in["lasting"] or lead_in["wide"]))


def _masked(text: str) -> str:
    """Return text of the same length, in which nothing inside a code span reads as prose."""
    return masked(CODE_SPAN, text, "`").translate(_TYPOGRAPHY)


def _sentences(message: str) -> list[str]:
    """Split at every line break and full stop outside code, since a fragment only makes the engine abstain."""
    ends = [match.end() for match in _FRAGMENT_END.finditer(_masked(message))]
    parts = (message[start:end].strip() for start, end in zip([0, *ends], [*ends, None], strict=True))
    return [part for part in parts if part]


def _plain_rule(sentence: str) -> str | None:
    """Return the sentence as a rule, less a lead-in such as "from now on", or None if it is no plain order."""
    bare = re.sub(r"(?<=\S)[.!]$", "", sentence)
    lead_in = _LEAD_IN.match(bare)
    rule, lead_outs = _LEAD_OUT.subn("", _LEAD_IN.sub("", bare, count=1))
    is_long_enough = len(re.split("[ -]", rule)) >= _FEWEST_WORDS or rule.lower().startswith(
        ("use ", "run `")
    )
    if len(rule) > _LONGEST_RULE or not is_long_enough:
        return None
    prose = _THIS_PROJECT.sub("everywhere", _masked(rule))
    lasts = lead_outs or (lead_in and lead_in["lasting"])
    order = _STANDING.match(prose) or (_ORDER.match(prose) if lasts else None)
    if not order or prose.isupper() or rule.count("`") % 2 or prose.count('"') % 2:
        return None
    if _DOUBT.search(prose) or _ASIDE.search(prose, order.end() - 1) or _ONE_MACHINE.search(rule):
        return None
    if rule.split()[0].islower() and not _COULD_BE_A_COMMAND.match(rule):
        rule = rule[0].upper() + rule[1:]
    return rule if rule.endswith(".") else f"{rule}."


def _may_qualify(first: str, second: str) -> bool:
    """Return whether the first rule's scope may reach the second, or one may be an exception to the other."""
    is_scoped = [bool(re.match(_SCOPE, _masked(rule), re.IGNORECASE)) for rule in (first, second)]
    ours, theirs = wording(first), wording(second)
    is_exception = bool(ours.forbidden) != bool(theirs.forbidden) and len(ours.terms & theirs.terms) > 1
    return is_scoped == [True, False] or is_exception
