//! Running the real Helm: its command line, its stored releases, its plugins, and a pause in its post-renderer.

pub mod chart;
mod command_line;
pub mod plugin;
mod post_renderer;
pub mod process;
mod program;
pub mod relay;
mod session;
pub mod view;
mod zone;

pub use command_line::CommandLine;
pub use program::{Helm, SHIM_NAME, shim};
pub use session::{Extra, Session, UNDER_HELPER, Variation, copy_inputs};
pub use zone::{distant_offset, local_offset};
