"""Detects null sentinels: values such as `N/A` or `[deleted]` that represent a missing value."""

import pyarrow as pa
import pyarrow.compute as pc

_NULL_WORD_PATTERN = "n/?a|nan|null|none|nil|undefined|unknown|deleted|removed|missing"
NULL_ID_PATTERN = rf"(?i)^([\[<(]?({_NULL_WORD_PATTERN}|-?inf|infinity)[\]>)]?|\\N|-1?|\?)$"
"""Ids that look like null sentinels. They are only flagged, never changed, since they may be real ids."""

_ACCOUNT_WORD_PATTERN = "(user|account|member)"
_DELETED_WORD_PATTERN = "(deleted|removed|unknown|suspended|deactivated|anonymous)"
_NULL_PHRASE_PATTERNS = (
    _NULL_WORD_PATTERN,
    r"#n/a|n\.a\.?|(?-i:NaT)|\\N|object object|#(value!|ref!|div/0!|name\?|num!|null!)",
    "anonymous|redacted|withheld|unspecified|unavailable|undisclosed|unnamed|untitled|tbd|no (name|data|value)",
    "not (available|applicable|specified|provided|given|known|set|stated)|prefer not to say",
    f"{_DELETED_WORD_PATTERN}[ _-]?{_ACCOUNT_WORD_PATTERN}|{_ACCOUNT_WORD_PATTERN}[ _-]?{_DELETED_WORD_PATTERN}",
    r"unbekannt|keine angaben?|k\. ?a\.|gelöscht|gelöschter (be)?nutzer|onbekend|verwijderd|n\.v\.t\.?",
    "inconnue?|aucune?|néant|non (renseignée?|disponible)|(utilisateur |compte )?supprimé|n/d",
    "desconocid[oa]|ningun[oa]|sin datos|no disponible|(usuario )?eliminado|cuenta eliminada",
    "desconhecid[oa]|nenhuma?|não informad[oa]|(usuário )?excluído|sconosciut[oa]|non disponibile",
    "неизвест(но|ен)|нет|нет данных|не указан[оа]?|н/д|удалено|удал[её]нный (аккаунт|пользователь)",
    "未知|[无無]|暂无|暫無|不[详詳明]|未填写|保密|已删除|(用户|账号)?已注销|なし|未設定|削除済み|없음|알 수 없음",
)
_PUNCTUATION_PATTERN = r"[\p{Pd}−?？._/* …]+"
_ALL_ZEROS_PATTERN = r"0{5,}|\+?\(?0([ ()/:-]*0){6,}|0{2,}(\.0{2,}){2,}"
"""An all-zero phone number, postcode or date. Excludes `0` and `0.000000`, which are valid numbers."""
_NULL_SENTINEL_PATTERN = (
    r"(?i)^([\[<({（【] *)?"
    rf"({'|'.join(_NULL_PHRASE_PATTERNS)}|{_PUNCTUATION_PATTERN}|{_ALL_ZEROS_PATTERN})"
    r"( *[\]>)}）】])?$"
)
_EXEMPT_PERSON_NAMES = pa.array(["Na", "Nan", "Nil"])
"""With this capitalization these are personal names, whereas `NA`, `nan` and `NaN` are sentinels."""


def is_null_sentinel(text: pa.Array) -> pa.Array:
    """Return a mask of the values in `text` that fully match a null sentinel. `text` must be trimmed."""
    return pc.and_not(
        pc.match_substring_regex(text, _NULL_SENTINEL_PATTERN), pc.is_in(text, _EXEMPT_PERSON_NAMES)
    ).fill_null(False)
