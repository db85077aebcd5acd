//! The names of the `f32` forms.

macro_rules! singles {
    ($($name:ident = $generic:ident,)*) => {$(
        #[doc = concat!("[`", stringify!($generic), "`](super::", stringify!($generic), ") for `f32`.")]
        pub type $name<'a> = super::$generic<'a, f32>;
    )*};
}

singles! {
    Block = BlockOf,
    BlockSplit = BlockSplitOf,
    Col = ColOf,
    Core = CoreOf,
    CoreSplit = CoreSplitOf,
    Growth = GrowthOf,
    Lanes = LanesOf,
    Pack = PackOf,
    Panel = PanelOf,
    Row = RowOf,
    Strips = StripsOf,
    StripsMut = StripsMutOf,
    Substitute = SubstituteOf,
    SwapRows = SwapRowsOf,
    Unpack = UnpackOf,
    Update = UpdateOf,
}
