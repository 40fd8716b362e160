"""The transformer for DataHub's ingestion recipes. The source is `governance.ingestion`."""
