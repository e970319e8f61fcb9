//! Random types, and random values of them: a block's object must become the right JSON, and that the same object.

use std::fmt::Write;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use libtest_mimic::Trial;
use serde_json::Value as Json;

use crate::support::{Client, TestServer, trials};

const TYPES: u64 = 40;
const VALUES_OF_EACH: usize = 4;
const SCALARS: &[&str] = &[
    "NUMBER",
    "NUMBER(9, 3)",
    "VARCHAR2(6 CHAR)",
    "CLOB",
    "CHAR(3)",
    "RAW(6)",
    "BLOB",
    "BOOLEAN",
    "DATE",
    "TIMESTAMP",
    "TIMESTAMP WITH TIME ZONE",
];
const CHARACTERS: &[char] = &['a', ' ', '\'', '"', '\\', '/', '\n', '\t', '\u{1}', 'é', '서', '😀', '{', ';'];

pub fn trials() -> Vec<Trial> {
    trials![objects_come_back_from_json]
}

enum Type {
    Scalar(&'static str),
    Object(String, Vec<Type>),
    List(String, Box<Type>),
}

/// A value as a block writes it, as JSON, and as the conditions that hold for a variable which has it.
struct Sample {
    literal: String,
    json: Json,
    conditions: Vec<String>,
}

impl Type {
    fn name(&self) -> &str {
        match self {
            Type::Scalar(name) => name,
            Type::Object(name, _) | Type::List(name, _) => name,
        }
    }

    /// Creates it on the server. The outermost is an object.
    fn create(name: String, depth: usize, rng: &mut Rng, client: &mut Client) -> Result<Type> {
        let kind = if depth == 0 { 0 } else { rng.usize(..8) };
        if depth == 3 || kind > 2 {
            return Ok(Type::Scalar(SCALARS[rng.usize(..SCALARS.len())]));
        } else if kind > 0 {
            let element = Type::create(format!("{name}_e"), depth + 1, rng, client)?;
            client.run(&format!("CREATE TYPE {name} AS {} OF {}", ["VARRAY(3)", "TABLE"][kind - 1], element.name()))?;
            return Ok(Type::List(name, Box::new(element)));
        }
        let attribute = |index| Type::create(format!("{name}_{index}"), depth + 1, rng, client);
        let attributes: Vec<Type> = (0..5 - depth).map(attribute).collect::<Result<_>>()?;
        let list: Vec<String> =
            attributes.iter().zip(0..).map(|(ty, index)| format!("A{index} {}", ty.name())).collect();
        client.run(&format!("CREATE TYPE {name} AS OBJECT ({})", list.join(", ")))?;
        Ok(Type::Object(name, attributes))
    }

    fn sample(&self, path: &str, rng: &mut Rng) -> Result<Sample> {
        if path.contains('.') && rng.usize(..6) == 0 {
            return Ok(Sample {
                literal: "NULL".into(),
                json: Json::Null,
                conditions: vec![format!("{path} IS NULL")],
            });
        }
        let (parts, own): (Vec<Sample>, _) = match self {
            Type::Scalar(name) => {
                let (literal, json) = scalar(name, rng);
                return Ok(Sample { conditions: vec![format!("{path} = {literal}")], literal, json: json.parse()? });
            }
            Type::Object(_, attributes) => {
                let parts = attributes.iter().zip(0..).map(|(ty, index)| ty.sample(&format!("{path}.a{index}"), rng));
                (parts.collect::<Result<_>>()?, format!("{path} IS NOT NULL"))
            }
            Type::List(_, element) => {
                let count = rng.usize(..4);
                let parts = (1..=count).map(|index| element.sample(&format!("{path}({index})"), rng));
                (parts.collect::<Result<_>>()?, format!("{path}.count = {count}"))
            }
        };
        let literals: Vec<&str> = parts.iter().map(|part| part.literal.as_str()).collect();
        let members = parts.iter().map(|part| part.json.clone());
        Ok(Sample {
            literal: format!("{}({})", self.name(), literals.join(", ")),
            json: match self {
                Type::List(..) => members.collect(),
                _ => members.zip(0..).map(|(member, index)| (format!("a{index}"), member)).collect(),
            },
            conditions: parts.iter().flat_map(|part| part.conditions.clone()).chain([own]).collect(),
        })
    }
}

/// No zero is at either end, so that there is one way to write them.
fn digits(count: usize, rng: &mut Rng) -> String {
    (0..count).map(|index| if index == 0 || index + 1 == count { rng.char('1'..='9') } else { rng.digit(10) }).collect()
}

/// A literal and its JSON.
fn scalar(name: &str, rng: &mut Rng) -> (String, String) {
    let (year, month, day, hour) = (rng.u32(2..9999), rng.u32(1..13), rng.u32(1..29), rng.u32(..24));
    let moment = format!("{year:04}-{month:02}-{day:02}T{hour:02}:{:02}:{:02}", rng.u32(..60), rng.u32(..60));
    let fraction = digits(rng.usize(1..7), rng);
    match name {
        "NUMBER" | "NUMBER(9, 3)" => {
            let (whole, decimals) = if name == "NUMBER" { (20, 18) } else { (6, 3) };
            let mut number = ["", "-"][rng.usize(..2)].to_owned();
            number += &if rng.bool() { digits(rng.usize(1..=whole), rng) } else { "0".into() };
            if number.ends_with('0') || rng.bool() {
                number = format!("{number}.{}", digits(rng.usize(1..=decimals), rng));
            }
            (number.clone(), number)
        }
        "VARCHAR2(6 CHAR)" | "CLOB" => {
            let text: String = (0..rng.usize(1..7)).map(|_| CHARACTERS[rng.usize(..CHARACTERS.len())]).collect();
            (format!("'{}'", text.replace('\'', "''")), Json::from(text).to_string())
        }
        "CHAR(3)" => ("'x'".into(), "\"x  \"".into()),
        "RAW(6)" | "BLOB" => {
            let hex: String = (0..2 * rng.usize(1..7)).map(|_| rng.digit(16).to_ascii_uppercase()).collect();
            (format!("hextoraw('{hex}')"), format!("\"{hex}\""))
        }
        "BOOLEAN" => [true, false].map(|truth| (truth.to_string(), truth.to_string()))[rng.usize(..2)].clone(),
        "DATE" => (format!("TIMESTAMP '{moment}'"), format!("\"{moment}\"")),
        "TIMESTAMP" => (format!("TIMESTAMP '{moment}.{fraction}'"), format!("\"{moment}.{fraction}\"")),
        _ => (format!("'{moment}.{fraction}Z'::timestamptz"), format!("\"{moment}.{fraction}+00:00\"")),
    }
}

fn round_trip(ty: &Type, rng: &mut Rng, producer: &mut Client, consumer: &mut Client) -> Result<()> {
    let (name, Sample { literal, json, conditions }) = (ty.name(), ty.sample("v", rng)?);
    producer.run(&format!("BEGIN dbms_aq.enqueue('{name}', {literal}); END;"))?;
    let browse = format!("dbms_aq.dequeue('{name}', dequeue_mode => 'BROWSE', navigation => 'FIRST_MESSAGE')");
    let sent = consumer.value(&format!("SELECT convert_from(payload, 'UTF8') FROM {browse}"))?;
    ensure!(sent.parse::<Json>()? == json, "{literal} became {sent}, not {json}");

    let mut block = format!("DECLARE v {name}; BEGIN SELECT payload INTO v FROM dbms_aq.dequeue('{name}');");
    for (index, condition) in conditions.iter().enumerate() {
        writeln!(block, "IF NOT nvl({condition}, FALSE) THEN raise_application_error(-20000, {index}); END IF;")?;
    }
    consumer.run(&(block + "END;")).map(drop)
}

fn objects_come_back_from_json() -> Result<()> {
    let server = TestServer::start()?;
    let (mut producer, mut consumer) = (server.connect()?, server.connect()?);
    producer.run("SET TimeZone = 'Asia/Seoul'")?;
    consumer.run("SET TimeZone = 'America/New_York'")?;
    for seed in 0..TYPES {
        let rng = &mut Rng::with_seed(seed);
        let ty = Type::create(format!("t{seed}"), 0, rng, &mut producer)?;
        producer.run(&format!("CALL dbms_aqadm.create_queue('t{seed}', queue_payload_type => 't{seed}')"))?;
        for _ in 0..VALUES_OF_EACH {
            round_trip(&ty, rng, &mut producer, &mut consumer).with_context(|| format!("seed {seed}"))?;
        }
    }
    Ok(())
}
