defaultProject: acme
defaultLocation: europe-west2
defaultDataset: choir
defaultAssertionDataset: choir_assertions
