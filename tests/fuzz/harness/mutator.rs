//! Mutates by tokens. Most changes to single bytes end at the lexer, while these reach the binder and the interpreter.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::MAX_INPUT_BYTES;

const ODD_NUMBERS: &str = "0 1 -1 0.5 127 128 255 256 32767 65536 2147483647 -2147483648 4294967296 \
    9223372036854775807 -9223372036854775808 1e18 9.9e125 1e308 1e400 1e-130 1e-400 1e131072 1e2147483647 9999 294276";
const ODD_TEXTS: &str = "' \" /* -- $$ $1 :x q'[ \n/\n .. ( ) % << é İ 서울 \u{feff} \u{10ffff} \r \\ E'\\ U&'\\ :: [ \
    NULL '' 'NaN' infinity -infinity sysdate ; \0";

pub struct Mutator {
    seeds: Vec<Vec<u8>>,
    /// Each distinct word of the seeds.
    words: Vec<Vec<u8>>,
}

impl Mutator {
    pub fn new(seeds: &[Vec<u8>]) -> Mutator {
        let words = seeds.iter().flat_map(|seed| tokens(seed)).filter(|token| token[0].is_ascii_alphabetic());
        Mutator { seeds: seeds.to_vec(), words: BTreeSet::from_iter(words).into_iter().map(Vec::from).collect() }
    }

    /// Keeps the first byte, which picks the decoder.
    pub fn mutate(&self, input: &[u8], rng: &mut Rng) -> Vec<u8> {
        let mut mutated = input.to_vec();
        for _ in 0..rng.usize(1..3) {
            mutated = self.mutate_once(&mutated, rng);
            mutated.truncate(MAX_INPUT_BYTES);
        }
        mutated
    }

    fn mutate_once(&self, input: &[u8], rng: &mut Rng) -> Vec<u8> {
        let donor = &self.seeds[rng.usize(..self.seeds.len())];
        let (own, other) = (tokens(input), tokens(donor));
        if own.is_empty() || other.is_empty() {
            return donor.clone();
        }
        let stretch = |tokens: &[&[u8]], rng: &mut Rng| tokens[..rng.usize(1..12).min(tokens.len())].concat();
        let odd = |list: &str, rng: &mut Rng| {
            rng.choice(Vec::from_iter(list.split(' '))).unwrap_or_default().as_bytes().to_vec()
        };
        // Spaces and punctuation outnumber the rest, and replacing one seldom leaves the input valid.
        let mut at = rng.usize(..own.len());
        if rng.bool() {
            at = (at..own.len()).find(|at| own[*at][0].is_ascii_alphanumeric()).unwrap_or(at);
        }
        let replacement = match rng.u8(..12) {
            0 => Vec::new(),
            1 => odd(ODD_TEXTS, rng),
            2 => [&odd(ODD_TEXTS, rng), own[at]].concat(),
            3 => stretch(&other[rng.usize(..other.len())..], rng),
            4 => stretch(&own[at..], rng).repeat(1 << rng.u8(1..9)),
            5 => [own[at], b"; ", &donor[1..]].concat(),
            6 => vec![rng.u8(..)],
            _ if own[at][0].is_ascii_digit() => odd(ODD_NUMBERS, rng),
            7 => rng.choice(&self.words).cloned().unwrap_or_default(),
            _ => {
                let alike = own.iter().chain(&other).filter(|token| sort(token[0]) == sort(own[at][0]));
                rng.choice(Vec::from_iter(alike)).map_or_default(|token| token.to_vec())
            }
        };
        [&input[..1], &own[..at].concat(), &replacement, &own[at + 1..].concat()].concat()
    }
}

/// Words and single other bytes, after the first byte. Strings are split too, since many hold a language of their own.
fn tokens(input: &[u8]) -> Vec<&[u8]> {
    input.get(1..).unwrap_or_default().chunk_by(|a, b| sort(*a) != Sort::Other && sort(*a) == sort(*b)).collect()
}

#[derive(PartialEq)]
enum Sort {
    Letter,
    Digit,
    Other,
}

fn sort(byte: u8) -> Sort {
    match byte {
        b'0'..=b'9' => Sort::Digit,
        b'a'..=b'z' | b'A'..=b'Z' | b'_' | 0x80..=0xf4 => Sort::Letter,
        _ => Sort::Other,
    }
}
