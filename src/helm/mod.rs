//! Running the real Helm: its command line, charts and plugins, and a pause in its post-renderer.

pub mod chart;
pub mod chartify;
mod command_line;
pub mod crds;
pub mod dependencies;
pub mod documents;
mod dry_run;
mod folder;
mod held_output;
mod ignore;
pub mod output_dir;
pub mod plugin;
mod post_renderer;
pub mod process;
mod program;
pub mod relay;
mod session;
mod set_flag;
mod source;
pub mod storage;
pub mod supplied;
pub mod tether;

pub use command_line::{CommandLine, switch_value};
pub use folder::PrivateFolder;
pub use post_renderer::UNDER_HELPER;
pub use program::{Helm, Major, SHIM_NAME, Version, shim};
pub use session::{Session, copy_inputs, make_repeatable};
