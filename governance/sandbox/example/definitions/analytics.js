// An invented library service. This is the only file in which its team says what is hidden.
const dfeAnalyticsDataform = require("dfe-analytics-dataform");

dfeAnalyticsDataform({
  eventSourceName: "lending",
  bqProjectName: "acme",
  bqDatasetName: "lending_events",
  bqEventsTableName: "events",
  urlRegex: "library.example.org",
  expirationDays: false,
  enableSessionTables: false,
  enableSessionDetailsTable: false,
  dataSchema: [
    {
      entityTableName: "members",
      description: "People who hold a library card.",
      keys: [
        { keyName: "full_name", dataType: "string", description: "The name on the card.", hidden: true },
        { keyName: "email", dataType: "string", description: "Where notices are sent.", hidden: true },
        { keyName: "branch_id", dataType: "string", description: "The home branch.", foreignKeyTable: "branches" },
      ],
    },
    {
      entityTableName: "loans",
      description: "One book, lent to one member.",
      keys: [
        { keyName: "member_id", dataType: "string", description: "The borrower.", foreignKeyTable: "members" },
        { keyName: "book_id", dataType: "string", description: "The book.", foreignKeyTable: "books" },
        { keyName: "due_on", dataType: "date", description: "When the book is due back." },
      ],
    },
    {
      entityTableName: "books",
      description: "Copies on the shelves.",
      keys: [{ keyName: "title", dataType: "string", description: "The title on the cover." }],
    },
    {
      entityTableName: "branches",
      description: "Library buildings.",
      keys: [
        { keyName: "name", dataType: "string", description: "The name over the door." },
        { keyName: "postcode", dataType: "string", description: "Where the building is." },
      ],
    },
  ],
});
