//! What Helm's update makes of one object, so that a dry run can send the same, and where the result is not what the chart
//! says. Nothing in here does any I/O.

pub mod correction;
pub mod patch;
pub mod prerequisites;
pub mod repeats;
pub mod strategy;
