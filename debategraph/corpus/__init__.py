"""From rows to stored threads: grouping, tree repair, selection and the store. No torch."""
