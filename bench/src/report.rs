//! Prints a row's results.

use crate::chart::Bar;
use crate::load::Sample;
use crate::rows::{Contender, Row};

pub struct Measured<'a> {
    pub contender: &'a Contender,
    /// In the order of the rounds.
    pub samples: Vec<Sample>,
}

/// Each line is its contender's median round. Its spread is the middle half of the rounds.
///
/// A ratio is the first contender's score over that line's. It is taken within each round, because the machine's speed
/// drifts more between rounds than within one.
pub fn print<'a>(row: &Row, results: &[Measured<'a>]) -> Vec<Bar<'a>> {
    println!(
        "  {:22}{:>12}{:>24}{:>9}{:>9}{:>9}{:>8}{:>8}{:>16}{:>7}",
        "", "messages/s", "spread", "p50 ms", "p99 ms", "CPU µs", "syncs", "ratio", "spread", "floor"
    );
    let subject = results.first().filter(|first| std::ptr::eq(first.contender, &row.contenders[0]));
    let mut bars = Vec::new();
    for (index, Measured { contender, samples }) in results.iter().enumerate() {
        let [_, median, _] = quartiles(samples.iter(), |sample| (row.score)(sample));
        let [slow, _, fast] = quartiles(samples.iter().map(Sample::rate), |rate| *rate).map(grouped);
        let has_latency = !median.latency_micros.is_empty();
        let milliseconds =
            |quantile| if has_latency { format!("{:.2}", median.milliseconds(quantile)) } else { "-".into() };
        let per_message = |total: f64| total / median.messages as f64;
        let syncs = median.used.syncs.map_or("-".into(), |syncs| format!("{:.3}", per_message(syncs as f64)));
        print!(
            "  {:22}{:>12}{:>24}{:>9}{:>9}{:>9.2}{syncs:>8}",
            contender.label,
            grouped(median.rate()),
            format!("{slow} - {fast}"),
            milliseconds(0.5),
            milliseconds(0.99),
            per_message(median.used.cpu.as_micros() as f64),
        );
        if let Some(subject) = subject.filter(|_| index > 0) {
            let ratios =
                subject.samples.iter().zip(samples).map(|(ours, theirs)| (row.score)(ours) / (row.score)(theirs));
            let [low, ratio, high] = quartiles(ratios, |ratio| *ratio);
            print!("{ratio:>7.2}x{:>16}", format!("{low:.2} - {high:.2}"));
            if let Some(floor) = contender.floor {
                print!("{floor:>6.2}x{}", if ratio < floor { " MISSED" } else { "" });
            }
        }
        println!();
        median.notes.iter().for_each(|note| println!("      {note}"));
        bars.push(Bar { label: &contender.label, system: contender.system, rate: median.rate() });
    }
    bars
}

/// The items that stand a quarter, half and three quarters of the way up. Of two middle ones it takes the lower.
fn quartiles<T: Copy>(items: impl Iterator<Item = T>, size: impl Fn(&T) -> f64) -> [T; 3] {
    let mut items = Vec::from_iter(items);
    items.sort_by(|a, b| size(a).total_cmp(&size(b)));
    let last = items.len() - 1;
    [last / 4, last / 2, last - last / 4].map(|place| items[place])
}

/// A whole number with a comma between thousands.
pub fn grouped(number: f64) -> String {
    match number.round() as u64 {
        small @ ..1000 => small.to_string(),
        large => format!("{},{:03}", grouped((large / 1000) as f64), large % 1000),
    }
}

#[cfg(test)]
mod tests {
    use super::quartiles;

    #[test]
    fn the_spread_leaves_out_a_quarter_at_each_end() {
        let of = |numbers: &[f64]| quartiles(numbers.iter().copied(), |number| *number);
        assert_eq!(of(&[9.0, 1.0, 8.0, 2.0, 7.0, 3.0, 6.0, 4.0, 5.0]), [3.0, 5.0, 7.0]);
        assert_eq!(of(&[2.0, 1.0]), [1.0, 1.0, 2.0]);
        assert_eq!(of(&[4.0]), [4.0; 3]);
    }
}
