//! The one place that reads the date. `CALLCOST_TODAY=2027-01-02` fixes it, for output that must be the same each day.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;

/// The present moment, to the second.
pub fn now() -> Timestamp {
    let fixed = std::env::var("CALLCOST_TODAY").ok().and_then(|day| day.parse::<Date>().ok());
    match fixed {
        Some(day) => Offset::UTC.to_timestamp(day.into()).unwrap_or_default(),
        None => Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default(),
    }
}

/// The day of a moment, in UTC.
pub fn date_of(moment: Timestamp) -> Date {
    Offset::UTC.to_datetime(moment).date()
}

/// Today, in UTC.
pub fn today() -> Date {
    date_of(now())
}
