SECTIONS {
  .text.calls : {
    *(.text.*toolgate_proxy*)
  }
} INSERT BEFORE .text;
