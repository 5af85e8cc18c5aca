"""Remembers what calls change, so that a run can be rewound."""
