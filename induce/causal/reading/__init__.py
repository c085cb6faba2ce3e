"""From a table of counts or trials to the contingency tables that are judged."""
