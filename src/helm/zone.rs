//! A time zone in which it is another day, so that an extra render shows what reads the clock without any wait.

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};

/// More than a day apart, so one of them always has another date. The odd minutes move every part of a time.
const DISTANT_OFFSETS: [i32; 2] = [(13 * 60 + 47) * 60, -(11 * 60 + 53) * 60];

/// Seconds east of UTC.
pub fn local_offset(now: Timestamp) -> i32 {
    TimeZone::system().to_offset(now).seconds()
}

pub fn distant_offset(now: Timestamp) -> i32 {
    let date = |seconds| {
        Offset::from_seconds(seconds)
            .map(|offset| offset.to_datetime(now).date())
            .ok()
    };
    let [east, west] = DISTANT_OFFSETS;
    if date(east) == date(local_offset(now)) {
        west
    } else {
        east
    }
}

/// A zone file (RFC 8536) with one fixed offset. Go reads it from a path in TZ, even where no zones are installed.
pub(super) fn file(offset: i32) -> Vec<u8> {
    // One local time type and four bytes of names; no transitions, leap seconds or indicators.
    let counts = [0u32, 0, 0, 0, 1, 4].map(u32::to_be_bytes);
    [
        &b"TZif"[..],
        &[0; 16],
        counts.as_flattened(),
        &offset.to_be_bytes(),
        &[0, 0],
        b"UTC\0",
    ]
    .concat()
}
