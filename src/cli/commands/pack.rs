//! `aegisx pack`

use anyhow::Result;

use super::encrypt;
use crate::archive::{self, PackOptions, PackPlan};
use crate::cli::args::{Destination, Pack, PackOutput};
use crate::report::Reporter;

pub(super) fn run(args: Pack, reporter: &Reporter) -> Result<()> {
    let Pack { paths, selection, sealing, output, .. } = args;
    let PackOutput { output, output_dir, force, zstd, sync } = output;
    let options = PackOptions {
        list: selection.files_from.clone(),
        selection: selection.with_names(paths),
        output: output.clone(),
        output_folder: output_dir.clone(),
        is_compressed: zstd,
        preserves: sealing.copying.preserve,
        is_dry: sealing.copying.dry_run,
    };
    let plan = PackPlan::new(&options, reporter)?;
    if options.is_dry {
        return archive::print_names(&plan, reporter);
    }
    let destination = Destination { output, output_dir, force, rm: false, zstd, sync };
    let sealer = encrypt::sealer(sealing, &destination, options.selection.takes_stdin(), reporter)?;
    archive::pack(&plan, &sealer)
}
