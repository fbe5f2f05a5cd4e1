//! Built-in defaults, then `becalm.yaml`, then annotations, resolved into one policy per object.

mod file;
mod options;
mod policy;
mod requests;
mod stamps;

pub use file::{Declared, Settings, Target};
pub use options::{DeployedWorkload, Helper, Options};
pub use policy::{Hook, Policy, Restart, Rollback, Rollout, Run};
pub use requests::{ExpectedReport, Requests, names_key, names_part_of, rotates_part_of};
pub use stamps::Stamps;

pub const FILE_NAME: &str = "becalm.yaml";
