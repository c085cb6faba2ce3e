"""Made-up participants and studies, for the workloads to run on."""
