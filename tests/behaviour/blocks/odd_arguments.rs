//! Gives values at the edges of each type to the operators, and to every function in the table of expressions.

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use libtest_mimic::Trial;
use regex::Regex;

use crate::support::{TestServer, repository, trials};

const ROUNDS: u64 = 3_000;
const ODD_VALUES: &str = "NULL; 0; 1; -1; 3; 0.5; 2147483647; -9223372036854775807 - 1; 9.9e125; 1e-130; 'a'; '서울é'; ' '; \
    '%'; '(a)|b'; '.'; 'S$9,0.90'; 'xx'; 'MM'; 'day'; 'DD-MON-RR FF9'; '12-jan-99'; TRUE; hextoraw('00ff'); empty_blob(); \
    json('null'); json('[{}]'); json_object_t(); '$[0]'; \
    systimestamp; DATE '0001-01-01'; TIMESTAMP '9999-12-31 23:59:59.9'; INTERVAL '178000000' YEAR; INTERVAL '-2000000000' DAY";

pub fn trials() -> Vec<Trial> {
    trials![get_an_answer]
}

fn get_an_answer() -> Result<()> {
    let server = TestServer::start()?;
    let (mut client, mut rng) = (server.connect()?, Rng::with_seed(0));
    let table = std::fs::read_to_string(repository("tests/behaviour/blocks/expressions.txt"))?;
    let functions: Vec<&str> = Regex::new(r"[a-z][\w.]*\(")?.find_iter(&table).map(|found| found.as_str()).collect();
    let values: Vec<String> = ODD_VALUES.split(';').map(|value| format!("({value})")).collect();
    for _ in 0..ROUNDS {
        let arguments: Vec<&str> = (0..rng.usize(1..4)).map(|_| values[rng.usize(..values.len())].as_str()).collect();
        let expression = match rng.usize(..24) {
            operator @ 0..8 => arguments.join(["+", "-", "*", "/", "**", "||", "<", "LIKE"][operator]),
            _ => format!("{}{})", functions[rng.usize(..functions.len())], arguments.join(", ")),
        };
        let answer = client
            .query(&format!("DECLARE result CLOB := {expression}; BEGIN NULL; END;"))
            .context(expression.clone())?;
        let is_internal = answer.error.as_ref().is_some_and(|error| error.code.starts_with("XX"));
        ensure!(answer.status.is_some() && !is_internal, "{expression}: {answer:?}");
    }
    Ok(())
}
