"""amvl behind the interfaces of agent frameworks."""
