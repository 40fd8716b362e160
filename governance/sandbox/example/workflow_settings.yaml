defaultProject: acme
defaultDataset: dataform
defaultLocation: europe-west2
