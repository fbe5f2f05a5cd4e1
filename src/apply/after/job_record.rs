//! Writes the record of the Jobs that succeeded and will expire.

use kube::api::DeleteParams;

use crate::apply::helm_record;
use crate::cluster::Answer;
use crate::k8s::owners;
use crate::release::Store;
use crate::release::expired_jobs::JobRecord;

pub fn write(store: Store, record: &JobRecord, revision: u64) -> Answer<()> {
    let cluster = store.cluster;
    let mut live_jobs = Vec::new();
    for expiring in &record.expiring {
        live_jobs.push(cluster.get(&expiring.job)?);
    }
    let Some(data) = record.data(&live_jobs, revision) else {
        return match &record.live {
            Some(live) => cluster.delete(live, DeleteParams::background()),
            None => Ok(()),
        };
    };
    let mut config_map = record.config_map.clone();
    config_map["data"] = data;
    // Owned by Helm's own record of the revision, it goes with a plain `helm uninstall` too. Without that owner it is
    // still right, and `becalm helm uninstall` removes it.
    if let Ok(Some(owner)) = helm_record::find(store, revision) {
        config_map["metadata"]["ownerReferences"] = vec![owners::reference_to(&owner)].into();
    }
    cluster.create_or_replace(&config_map)
}
