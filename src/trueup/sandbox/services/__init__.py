"""One module per OpenStack project; `trueup.sandbox.runtime.host.Service` is their interface."""
