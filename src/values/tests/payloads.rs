//! Typed payloads: what fits, what is refused and why, and the round trip.

use std::sync::Arc;

use pgaq_common::{Attribute, AttributeType as Of, Name, PayloadType, TypeShape, UserType};

use crate::datetime::{MICROS_PER_DAY, MICROS_PER_SECOND};
use crate::number::parse_numeric;
use crate::payload::{self, AttributePath, JmsText};
use crate::{Formatting, Type, Value, json};

const NUMBER: Of = Of::Number { precision: None, scale: None };
const MONEY: Of = Of::Number { precision: Some(5), scale: Some(2) };
const CLOB: Of = Of::Text { limit: None, counts_chars: true, padded: false };
const LOCAL: Of = Of::Timestamp { zoned: false };
const ZONED: Of = Of::Timestamp { zoned: true };

fn user_type(shape: TypeShape) -> Arc<UserType> {
    Arc::new(UserType { id: 1, name: Name::parse("t").unwrap(), owner: "app".into(), shape })
}

fn object(attributes: impl IntoIterator<Item = (impl Into<String>, Of)>) -> Arc<UserType> {
    user_type(TypeShape::Object(attributes.into_iter().map(|(name, ty)| Attribute { name: name.into(), ty }).collect()))
}

fn order() -> PayloadType {
    let line = Of::User(object([("price", MONEY)]));
    let lines = Of::User(user_type(TypeShape::Varray { limit: 2, element: line.clone() }));
    PayloadType::User(object([("id", NUMBER), ("first", line), ("lines", lines)]))
}

fn verdict(ty: &PayloadType, payload: impl AsRef<[u8]>) -> String {
    payload::check(ty, payload.as_ref())
        .map_or_else(|error| format!("{} {error}", error.sqlstate()), |()| "fits".into())
}

#[test]
fn a_scalar_is_read_whole_or_refused_with_its_reason() {
    let text = |limit, counts_chars, padded| Of::Text { limit: Some(limit), counts_chars, padded };
    let hundreds = Of::Number { precision: Some(2), scale: Some(-2) };
    let cases = [
        (NUMBER, "12345678901234567890.123456789012345678", Ok("12345678901234567890.123456789012345678")),
        (NUMBER, "12345678901234567890.1234567890123456789", Err("more than 38 significant digits")),
        (NUMBER, "-1.50E+3", Ok("-1500")),
        (NUMBER, "1e126", Err("outside the range")),
        (NUMBER, "0.1e-130", Err("outside the range")),
        (NUMBER, "0e99999999999999999999", Err("outside the range")),
        (NUMBER, "\"1\"", Err("must be a number, not a string")),
        (MONEY, "-999.990", Ok("-999.990")),
        (MONEY, "0", Ok("0")),
        (MONEY, "1e3", Err("too large for NUMBER(5,2)")),
        (MONEY, "0.001", Err("more decimal places")),
        (hundreds.clone(), "9900", Ok("9900")),
        (hundreds, "150", Err("more decimal places")),
        (text(2, true, false), "\"\\u00e9\u{d55c}\"", Ok("\u{e9}\u{d55c}")),
        (text(2, false, false), "\"\u{d55c}\"", Err("has 3 bytes, and its limit is 2")),
        (text(3, true, true), "\"a\"", Ok("a  ")),
        (CLOB, "\"\\u0000\"", Err("cannot hold \\u0000")),
        (CLOB, "\"\\ud800\"", Err("is not valid JSON")),
        (CLOB, "7", Err("must be a string, not a number")),
        (Of::Raw { limit: Some(2) }, "\"00fF\"", Ok("\\x00ff")),
        (Of::Raw { limit: Some(2) }, "\"000000\"", Err("has 3 bytes")),
        (Of::Raw { limit: None }, "\"0x00\"", Err("pairs of hex digits")),
        (Of::Raw { limit: None }, "\"0\"", Err("pairs of hex digits")),
        (Of::Boolean, "false", Ok("f")),
        (Of::Boolean, "0", Err("must be true or false")),
        (Of::Date, "\"2030-01-31\"", Ok("2030-01-31 00:00:00")),
        (Of::Date, "\"2030-01-31T09:30\"", Ok("2030-01-31 09:30:00")),
        (Of::Date, "\"2030-01-31 09:30:05.000\"", Ok("2030-01-31 09:30:05")),
        (Of::Date, "\"2030-01-31T09:30:05.5\"", Err("fraction of a second")),
        (Of::Date, "\"2030-02-30\"", Err("ISO 8601")),
        (Of::Date, "\"01/02/2030\"", Err("ISO 8601")),
        (Of::Date, "\"0000-01-01\"", Err("ISO 8601")),
        (LOCAL, "\"2030-01-31T09:30:05.123456789\"", Ok("2030-01-31 09:30:05.123456")),
        (LOCAL, "\"2030-01-31T09:30:05Z\"", Err("has a time zone")),
        (ZONED, "\"2030-01-31T09:30:05.25+09:00\"", Ok("2030-01-31 00:30:05.25+00")),
        (ZONED, "\"2030-01-31T09:30:05\"", Err("needs a time zone")),
        (ZONED, "\"9999-12-31T23:00:00-09:00\"", Err("years 1 to 9999")),
    ];
    for (attribute, json, expected) in cases {
        let (ty, payload) = (PayloadType::User(object([("a", attribute)])), format!("{{\"a\": {json} }}"));
        let verdict = verdict(&ty, &payload);
        match expected {
            Ok(shown) => {
                let value = AttributePath::resolve(&ty, &["A"]).unwrap().read(payload.as_bytes()).unwrap();
                assert_eq!((&*verdict, &*value.to_text(&Formatting::DEFAULT)), ("fits", shown), "{json}");
            }
            Err(reason) => {
                let named = verdict.starts_with("22P02 the payload does not fit type t: attribute \"a\" ");
                assert!(named && verdict.contains(reason), "{json}: {verdict}");
            }
        }
    }
}

#[test]
fn a_misfit_is_named_by_its_path() {
    let cases = [
        (order(), "\r\n {} \n", "fits"),
        (order(), r#"{"lines": [null, {}], "\u0069d": null}"#, "fits"),
        (order(), r#"{"lines": [{}, {"price": true}]}"#, "\"lines[1].price\" must be a number, not a boolean"),
        (order(), r#"{"lines": [{}, {}, {}]}"#, "\"lines\" has more than 2 elements"),
        (order(), r#"{"first": 1.5}"#, "\"first\" must be an object, not a number"),
        (order(), r#"{"ID": 1}"#, "\"ID\" is not in the type"),
        (order(), r#"{"id": 1, "id": 2}"#, "\"id\" is given twice"),
        (order(), "{} {}", "it is not valid JSON"),
        (order(), "null", "it must be an object, not null"),
        (order(), "\u{feff}{}", "byte-order mark"),
        (order(), "", "it is empty"),
        (PayloadType::Json, "[1e400, -0, 1.5, 18446744073709551616, \"\\ud83d\\ude00\", {\"a\": null}]", "fits"),
        (PayloadType::Json, "hello", "it is not valid JSON"),
        (PayloadType::Json, r#"{"\u0000": 1}"#, "cannot hold"),
        (PayloadType::Json, r#"{"$serde_json::private::RawValue": "["}"#, "reserved"),
        (
            PayloadType::JmsText,
            r#"{"text": "a", "properties": {"N": 1, "n": null}, "header": {"groupseq": 1}}"#,
            "fits",
        ),
        (PayloadType::JmsText, r#"{"properties": {"n": []}}"#, "\"properties.n\" must be a string, a number or"),
        (PayloadType::JmsText, r#"{"properties": {"n": 1, "n": 1}}"#, "\"properties.n\" is given twice"),
        (PayloadType::JmsText, r#"{"header": {"groupseq": 0.5}}"#, "\"header.groupseq\" has more decimal places"),
        (PayloadType::JmsText, r#"{"body": "a"}"#, "\"body\" is not in the type"),
        (PayloadType::Raw, "anything", "fits"),
    ];
    for (ty, payload, expected) in cases {
        assert!(verdict(&ty, payload).contains(expected), "{payload}: {}", verdict(&ty, payload));
    }
    assert!(verdict(&PayloadType::Json, b"\"\xff\"").contains("is not UTF-8"));
}

#[test]
fn a_short_payload_cannot_stand_for_a_huge_object() {
    let wide = Of::User(object((0..1000).map(|index| (format!("a{index}"), NUMBER))));
    let padded = Of::Text { limit: Some(2000), counts_chars: false, padded: true };
    for (element, item, count) in [(wide, "{}", 5000), (padded, "\"a\"", 140_000)] {
        let ty = PayloadType::User(user_type(TypeShape::Table { element }));
        assert!(verdict(&ty, format!("[{}]", vec![item; count].join(","))).starts_with("54000"));
        assert_eq!(verdict(&ty, format!("[{}]", vec![item; count / 2].join(","))), "fits");
    }
}

#[test]
fn json_passes_exactly_as_deep_as_jsonb_goes() {
    for depth in [126, 127, 128, 129, 100_000] {
        let nested = format!("{}1.5{}", "[".repeat(depth), "]".repeat(depth));
        assert_eq!(verdict(&PayloadType::Json, &nested) == "fits", json::normalize(&nested).is_ok(), "{depth}");
    }
}

#[test]
fn a_path_reads_one_value_with_its_type() {
    let read = |ty: &PayloadType, path: &str, payload: &str| {
        let path = AttributePath::resolve(ty, &Vec::from_iter(path.split('.'))).map_err(|error| error.sqlstate())?;
        Ok((path.ty(), path.read(payload.as_bytes()).unwrap()))
    };
    let (price, jms) = (r#"{"first":{"price":2.50}}"#, r#"{"text":"hi","properties":{"Colour":"red"}}"#);
    assert_eq!(read(&order(), "first.PRICE", price), Ok((Type::Numeric, parse_numeric("2.5").unwrap().into())));
    assert_eq!(read(&order(), "first", price), Ok((Type::Jsonb, Value::Jsonb(r#"{"price": 2.50}"#.into()))));
    assert_eq!(read(&order(), "first.price", "{}"), Ok((Type::Numeric, Value::Null)));
    assert_eq!(read(&order(), "lines.price", "{}"), Err("42703"));
    assert_eq!(read(&PayloadType::JmsText, "text_vc", jms), Ok((Type::Text, "hi".into())));
    assert_eq!(
        read(&PayloadType::JmsText, "properties.Colour", jms),
        Ok((Type::Jsonb, Value::Jsonb("\"red\"".into())))
    );
    assert_eq!(read(&PayloadType::Json, "text.length", jms), Ok((Type::Jsonb, Value::Null)));
}

#[test]
fn an_empty_text_or_raw_attribute_is_null() {
    let ty = object([("text", CLOB), ("raw", Of::Raw { limit: None })]);
    let read = payload::decode(&ty, br#"{"text": "", "raw": ""}"#).unwrap();
    assert_eq!(read, Value::Record([Value::Null, Value::Null].into()));
}

/// A seeded source of types and of values that fit them. As in a block, no text or RAW is empty.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        ((u128::from(self.0) * u128::from(bound)) >> 64) as u64
    }

    fn attribute(&mut self, depth: u64) -> Of {
        let scalars = [NUMBER, MONEY, CLOB, Of::Raw { limit: None }, Of::Boolean, Of::Date, LOCAL, ZONED];
        match scalars.get(self.below(8 + depth) as usize) {
            Some(scalar) => scalar.clone(),
            None => Of::User(self.user_type(depth - 1)),
        }
    }

    fn user_type(&mut self, depth: u64) -> Arc<UserType> {
        match self.below(4) {
            0 => user_type(TypeShape::Varray { limit: 3, element: self.attribute(depth) }),
            1 => user_type(TypeShape::Table { element: self.attribute(depth) }),
            _ => object((0..=self.below(6)).map(|index| (format!("a{index}"), self.attribute(depth)))),
        }
    }

    fn text(&mut self) -> String {
        let letters = ['a', '"', '\\', '\n', '\u{1}', '\u{d55c}', '\u{1f600}', '{', 'u', '0'];
        (0..=self.below(5)).map(|_| letters[self.below(10) as usize]).collect()
    }

    fn number(&mut self, most_digits: u64, exponent: i64) -> Value {
        let digits: String = (0..=self.below(most_digits)).map(|_| char::from(b'0' + self.below(10) as u8)).collect();
        parse_numeric(&format!("{}{digits}e{exponent}", ["", "-"][self.below(2) as usize])).unwrap().into()
    }

    fn value(&mut self, ty: &Of) -> Value {
        let moment = self.below(3_652_059 * MICROS_PER_DAY as u64) as i64 - 719_162 * MICROS_PER_DAY;
        let exponent = self.below(218) as i64 - 130;
        match ty {
            _ if self.below(6) == 0 => Value::Null,
            Of::Number { precision: None, .. } => self.number(38, exponent),
            Of::Number { .. } => self.number(5, -2),
            Of::Text { .. } => self.text().into(),
            Of::Raw { .. } => Vec::from_iter((0..=self.below(4)).map(|_| self.below(256) as u8)).into(),
            Of::Boolean => Value::Bool(moment % 2 == 0),
            Of::Date => Value::Timestamp(moment - moment.rem_euclid(MICROS_PER_SECOND)),
            Of::Timestamp { zoned: false } => Value::Timestamp(moment),
            Of::Timestamp { zoned: true } => Value::Timestamptz(moment),
            Of::User(nested) => self.instance(nested),
        }
    }

    fn instance(&mut self, ty: &UserType) -> Value {
        match &ty.shape {
            TypeShape::Object(attributes) => Value::Record(attributes.iter().map(|one| self.value(&one.ty)).collect()),
            TypeShape::Varray { element, .. } | TypeShape::Table { element } => {
                Value::Array((0..self.below(4)).map(|_| self.value(element)).collect())
            }
        }
    }
}

#[test]
fn any_object_comes_back_from_its_json_and_from_its_jsonb() {
    let mut random = Random(1);
    for _ in 0..2000 {
        let ty = random.user_type(3);
        let value = random.instance(&ty);
        let written = payload::encode(&ty, &value);
        for json in [json::normalize(&written).unwrap(), written] {
            assert_eq!(verdict(&PayloadType::User(ty.clone()), &json), "fits", "{json}");
            assert_eq!(payload::decode(&ty, json.as_bytes()).unwrap(), value, "{json}");
        }
    }
}

#[test]
fn any_jms_message_comes_back_from_its_json() {
    let mut random = Random(2);
    for round in 0..500 {
        let kinds = [NUMBER, CLOB, Of::Boolean];
        let properties =
            kinds.iter().zip(0..).map(|(kind, index)| (format!("{index}{}", random.text()), random.value(kind)));
        let properties = properties.collect();
        let header = [Value::Null, random.text().into(), Value::Null, Value::Null, Value::Null, random.number(9, 0)];
        let header = if round % 2 == 0 { Value::Record(header.into()) } else { Value::Null };
        let message = JmsText { text: (round % 3 > 0).then(|| random.text()), properties, header };
        assert_eq!(JmsText::decode(message.encode().as_bytes()).unwrap(), message);
    }
}

#[test]
fn whatever_passes_after_damage_can_be_read_and_shown() {
    let mut random = Random(3);
    let mut passed = 0;
    for _ in 0..5000 {
        let ty = random.user_type(2);
        let mut json = payload::encode(&ty, &random.instance(&ty)).into_bytes();
        let (place, bytes) = (random.below(json.len() as u64) as usize, b"09e-.:TZ\"\\{}[], \xc3");
        json[place] = bytes[random.below(bytes.len() as u64) as usize];
        let fits = verdict(&PayloadType::User(ty.clone()), &json) == "fits";
        assert_eq!(payload::decode(&ty, &json).is_ok(), fits, "{}", json.escape_ascii());
        let shows = str::from_utf8(&json).is_ok_and(|text| json::normalize(text).is_ok());
        assert_eq!(verdict(&PayloadType::Json, &json) == "fits", shows, "{}", json.escape_ascii());
        assert!(shows || !fits, "{}", json.escape_ascii());
        passed += usize::from(fits);
    }
    assert!(passed > 100, "only {passed} passed");
}
