//! The words that PostgreSQL does not accept as plain names everywhere.

use std::borrow::Cow;

use pgaq_values::text::quoted_name;

/// Each class of keyword as `pg_get_keywords` has it: its code, its description and its words.
const CLASSES: [(&str, &str, &str); 3] = [
    (
        "R",
        "reserved",
        "all analyse analyze and any array as asc asymmetric both case cast check collate column constraint create
         current_catalog current_date current_role current_time current_timestamp current_user default deferrable desc
         distinct do else end except false fetch for foreign from grant group having in initially intersect into
         lateral leading limit localtime localtimestamp not null offset on only or order placing primary references
         returning select session_user some symmetric system_user table then to trailing true union unique user using
         variadic when where window with",
    ),
    (
        "T",
        "reserved (can be function or type name)",
        "authorization binary collation concurrently cross current_schema freeze full ilike inner is isnull join left
         like natural notnull outer overlaps right similar tablesample verbose",
    ),
    (
        "C",
        "unreserved (cannot be function or type name)",
        "between bigint bit boolean char character coalesce dec decimal exists extract float greatest grouping inout
         int integer interval json json_array json_arrayagg json_exists json_object json_objectagg json_query
         json_scalar json_serialize json_table json_value least merge_action national nchar none normalize nullif
         numeric out overlay position precision real row setof smallint substring time timestamp treat trim values
         varchar xmlattributes xmlconcat xmlelement xmlexists xmlforest xmlnamespaces xmlparse xmlpi xmlroot
         xmlserialize xmltable",
    ),
];

/// Each keyword, with the code and the description of its class.
pub(crate) fn keywords() -> impl Iterator<Item = [&'static str; 3]> {
    CLASSES.into_iter().flat_map(|(code, class, words)| words.split_whitespace().map(move |word| [word, code, class]))
}

/// A name as SQL must spell it: in double quotes unless it reads the same without them.
pub(crate) fn quote_identifier(name: &str) -> Cow<'_, str> {
    let plain = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        && !keywords().any(|[word, ..]| word == name);
    if plain { Cow::Borrowed(name) } else { Cow::Owned(quoted_name(name)) }
}
