//! Dates, times, intervals and time zones, as plain numbers that know nothing of SQL values.

pub mod datetime;
pub mod interval;
pub mod zone;
